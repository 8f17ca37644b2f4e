# No hour ever sees more than 50 new Secrets in this namespace.
apiVersion: sluice.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: sliding-window
spec:
  algorithm: SlidingWindow
  limit: 50
  period: 1h
  per: [Namespace]
  resourceRules:
    - {apiGroups: [""], resources: [secrets]}
