# Stops every write of one service account. Delete the policy to release it.
# Lease renewals and the clean-up of terminating objects still pass.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: emergency-brake
spec:
  limit: 0
  period: 1s
  subjects:
    - {kind: ServiceAccount, namespace: team-a, name: runaway}
  resourceRules:
    - {resources: ["*/*"], operations: ["*"]}
    # No wildcard matches Events.
    - {resources: [events], operations: ["*"]}
