# Each tenant namespace may create and update 600 objects a minute, whoever writes.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: per-namespace
spec:
  limit: 600
  period: 1m
  per: [Namespace]
  namespaceSelector:
    matchLabels: {tier: tenant}
  resourceRules:
    - resources: ["*"]
      operations: [CREATE, UPDATE]
