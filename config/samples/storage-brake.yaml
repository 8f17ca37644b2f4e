# While etcd's database is over 6 GiB, each user may store only 1 MiB a minute. Until
# then the policy only records. Users can still delete. Set the size to about three
# quarters of your etcd's quota.
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: filling-etcd
spec:
  limit: 1
  unit: MiB
  period: 1m
  per: [User]
  resourceRules:
    - {resources: ["*/*"], operations: ["*"]}
  enforceWhen: {storageAbove: 6Gi}
  message: etcd is nearly full. Delete what you do not need.
