# Each user may create 20 namespaces in the 24 hours from their first.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: fixed-window
spec:
  algorithm: FixedWindow
  limit: 20
  period: 24h
  per: [User]
  resourceRules:
    - {apiGroups: [""], resources: [namespaces]}
