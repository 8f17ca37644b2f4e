# Scaling to zero destroys nothing, so it is not a loss. This policy is for clusters where it is
# not routine: one writer may scale 20 workloads to zero in an hour, and is then locked out.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: scale-to-zero
spec:
  limit: 20
  period: 1h
  per: [User]
  resourceRules:
    - {apiGroups: [apps], resources: [deployments, deployments/scale, statefulsets, statefulsets/scale], operations: [UPDATE]}
  matchConditions:
    # A Scale leaves the field out when it is 0.
    - name: to-zero
      expression: "object.spec.?replicas.orValue(0) == 0 && oldObject.spec.?replicas.orValue(0) > 0"
  lockout: UntilReset
