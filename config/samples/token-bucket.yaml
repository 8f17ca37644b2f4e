# A rollout may create 100 pods at once, and then 5 a second.
apiVersion: sluice.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: token-bucket
spec:
  algorithm: TokenBucket
  limit: 5
  period: 1s
  burst: 100
  per: [Namespace]
  resourceRules:
    - {apiGroups: [""], resources: [pods]}
