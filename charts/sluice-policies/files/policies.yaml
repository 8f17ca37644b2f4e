# The part of each policy's spec that says which writes it counts, and in whose
# budget. The numbers are in values.yaml.

creates:
  per: [User]
  resourceRules:
    - {resources: ["*"], operations: [CREATE]}

# The next three count each writer of an object apart. A loop therefore cannot
# keep out the person who comes to mend the object, or the holder of the Lease.
object-bytes:
  unit: MiB
  per: [User, Object]
  resourceRules:
    - {resources: ["*/*"], operations: [UPDATE]}

hot-object:
  per: [User, Object]
  resourceRules:
    - {resources: ["*/*"], operations: [UPDATE]}

hot-lease:
  per: [User, Object]
  includeProtected: true
  resourceRules:
    - {apiGroups: [coordination.k8s.io], resources: [leases], operations: [UPDATE]}

pod-churn:
  per: [Owner]
  resourceRules:
    - {apiGroups: [""], resources: [pods], operations: [CREATE]}

# Nodes and the scheduler report on every tenant, so each namespace is counted apart.
events:
  per: [User, Namespace]
  includeProtected: true
  resourceRules:
    - {apiGroups: [""], resources: [events], operations: [CREATE, UPDATE]}

# Nodes that are joining can share one identity, and a limit on it would stop a scale-up.
certificate-requests:
  per: [User]
  includeProtected: true
  resourceRules:
    - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], operations: [CREATE]}
  matchConditions:
    # A node of EKS that aws-auth maps stays among the bootstrappers after it has joined.
    - name: has-joined
      expression: "!has(request.userInfo.groups) || !('system:bootstrappers' in request.userInfo.groups) || 'system:nodes' in request.userInfo.groups"
  excludeSubjects:
    - {kind: User, name: kubelet}
    - {kind: User, name: kubelet-bootstrap}
    - {kind: User, name: kubelet-nodepool-bootstrap}
    - {kind: User, name: nodeclient}
    - {kind: ServiceAccount, namespace: openshift-machine-config-operator, name: node-bootstrapper}

losses:
  unit: Losses
  per: [User]
  includeProtected: true

# This has the smaller burst, so that one namespace cannot lock a shared controller out of all.
namespace-losses:
  unit: Losses
  per: [User, Namespace]
  includeProtected: true
