# Updates of one ConfigMap are spaced 200 ms apart, which calms two controllers that fight over it.
apiVersion: sluice.dev/v1alpha1
kind: RateLimitPolicy
metadata:
  name: leaky-bucket
spec:
  algorithm: LeakyBucket
  limit: 5
  period: 1s
  per: [Object]
  resourceRules:
    - {apiGroups: [""], resources: [configmaps], operations: [UPDATE]}
