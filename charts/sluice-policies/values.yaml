# The mode of the storage guard and of every policy, unless it sets its own: Audit, Warn or Enforce.
# Audit refuses nothing, and records what Enforce would refuse.
mode: Audit

# The storage guard keeps etcd from filling, whoever writes.
storageGuard:
  enabled: true
  # Replaces the mode above, unless it is empty.
  mode: ""
  # etcd's --quota-backend-bytes, such as 8Gi. While this is empty, Sluice takes the
  # quota of EKS, GKE, AKS or OpenShift, and anywhere else assumes etcd's default of 2Gi.
  quota: ""
  # Above so many objects of one resource, those who add the most can create no more.
  maxObjects: 150000
  # Writers that are never refused, as in a policy's spec.
  excludeSubjects: []

# Up to 200 characters that are added to each refusal, such as whom to ask.
message: ""

# Labels for every policy, and for the storage guard.
commonLabels: {}

# Each policy is a token bucket. A writer can spend burst at once, and gets limit
# back in each period. files/policies.yaml says which writes each policy counts.
# Every policy takes these values:
#
#   enabled          whether the policy is installed
#   mode             replaces the mode above, unless it is empty
#   limit, burst     requests, or MiB or losses where the comment says so
#   period           from 1s to 24h
#   overrides        other limits for some writers or namespaces, as in a policy's spec
#   excludeSubjects  writers to leave alone, as in a policy's spec
#   lockout          UntilReset or a time, for which a budget that goes over stays shut
#   olderThan        in losses, the age from which an object counts
#   message          replaces the message above
policies:
  # Slows a script that creates objects in a loop. The burst fits a restore of
  # 50,000 objects, and after it a writer can create five objects a second.
  creates: {enabled: true, mode: "", limit: 300, burst: 60000, period: 1m, overrides: []}

  # In MiB. Stops a loop that rewrites one large object. The burst fits twenty
  # versions of a 1 MB object, and the loop stores 30 MiB in its first minute.
  object-bytes: {enabled: true, mode: "", limit: 10, burst: 20, period: 1m, overrides: []}

  # Stops a controller that updates one object in a hot loop, or two that fight
  # over it. The rate is four times that of a heartbeat every 2 s.
  hot-object: {enabled: true, mode: "", limit: 120, burst: 300, period: 1m, overrides: []}

  # Stops a client that renews a Lease with no pause. Leader election usually
  # renews every 2 s, which is a quarter of this rate.
  hot-lease: {enabled: true, mode: "", limit: 120, burst: 120, period: 1m, overrides: []}

  # Stops a controller that replaces its pods endlessly. The burst lets one owner
  # start 5,000 pods and replace them all, and after it the owner gets one a second.
  pod-churn: {enabled: true, mode: "", limit: 60, burst: 10000, period: 1m, overrides: []}

  # Stops a storm of Events, from a node too. The burst fits four Events for each
  # pod of a rollout of 500, and after it a writer gets five a second in a namespace.
  events: {enabled: true, mode: "", limit: 300, burst: 2000, period: 1m, overrides: []}

  # Stops a node or an agent that asks for certificates in a loop. A healthy node
  # asks only when a certificate nears its end, so one a minute is ample.
  certificate-requests: {enabled: true, mode: "", limit: 60, burst: 100, period: 1h, overrides: []}

  # In losses: an old workload or claim costs 10, and most other old objects 1. Stops a
  # prune or a script that empties the cluster, after 35 workloads at most.
  losses: {enabled: true, mode: "", limit: 350, burst: 350, period: 1h, overrides: [], olderThan: 24h, lockout: UntilReset}

  # In losses. Stops the same in one namespace. The burst fits the uninstall of a large product.
  namespace-losses: {enabled: true, mode: "", limit: 250, burst: 250, period: 1h, overrides: [], olderThan: 24h, lockout: UntilReset}
