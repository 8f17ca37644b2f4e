webhook:
  port: 9443
  annotations: {}
defaultsRevision: 7
