# Generated from charts/sluice by make generate. Do not edit.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards]
    verbs: [get, list, watch]
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies/status, clusterratelimitpolicies/status, storageguards/status]
    verbs: [update]
  # Sluice deletes only the policies that sluice freeze made, once they have expired.
  - apiGroups: [sluice.dev]
    resources: [clusterratelimitpolicies]
    verbs: [delete]
  - apiGroups: [sluice.dev]
    resources: [ratelimitgrants]
    verbs: [list, watch, delete]
  - apiGroups: [sluice.dev]
    resources: [ratelimitgrants/status]
    verbs: [update]
  - apiGroups: [sluice.dev]
    resources: [ratelimitlockouts]
    verbs: [list, watch, create, patch, delete]
  # A policy in Losses prices a namespace or an owner by these. Sluice reads only their metadata.
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [sluice]
    verbs: [list, watch, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  # Each API server's metrics say how many writes passed while Sluice did not answer.
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # This lists the API servers, so that Sluice can check each of them.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  # Each API server holds a Lease, which shows how many stand behind one address.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: sluice
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: sluice}
subjects:
  - {kind: ServiceAccount, name: sluice, namespace: "sluice-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [sluice-journal, sluice-history]
    verbs: [get, list, watch, update]
  # A replica that has stopped reporting still gets calls for as long as its pod is ready.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [sluice-ca]
    verbs: [get, update, patch, create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [sluice-checkpoint]
    verbs: [get, list, watch, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluice
  namespace: "sluice-system"
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluice}
subjects:
  - {kind: ServiceAccount, name: sluice, namespace: "sluice-system"}
---
# Tenants may see their limits, but not lift them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-policy-viewer
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards]
    verbs: [get, list, watch]
---
# Bind this across the cluster to whoever may see all figures, and change nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-viewer
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards, ratelimitgrants, ratelimitlockouts]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [sluice-history]
    verbs: [get]
  # A question to the running Sluice must be a write. This one can change nothing, because no pod can have such a name.
  - apiGroups: [""]
    resources: [pods/eviction]
    resourceNames: ["sluice:question"]
    verbs: [create]
---
# Bind this in a namespace to delegate its policies.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-policy-editor
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sluice.dev]
    resources: [ratelimitlockouts, storageguards]
    verbs: [get, list, watch]
---
# Bind this to whoever may raise a limit for a while or end a lockout, such as on-call staff.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sluice-grant-editor
  labels:
    app.kubernetes.io/instance: sluice
    app.kubernetes.io/name: sluice
    app.kubernetes.io/part-of: sluice
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups: [sluice.dev]
    resources: [ratelimitgrants]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
  - apiGroups: [sluice.dev]
    resources: [ratelimitpolicies, clusterratelimitpolicies, storageguards]
    verbs: [get, list, watch]
  - apiGroups: [sluice.dev]
    resources: [ratelimitlockouts]
    verbs: [get, list, watch, delete, deletecollection]
