# Refuses nothing, and records who would be over the limit: see sluice top -A.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: audit-trial
spec:
  mode: Audit
  limit: 300
  period: 1m
  resourceRules:
    - resources: ["*"]
      operations: [CREATE, UPDATE, DELETE]
