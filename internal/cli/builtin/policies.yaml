# Generated from charts/sluice-policies by make generate. Do not edit.
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: certificate-requests
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.certificate-requests
spec:
  burst: 100
  excludeSubjects:
  - kind: User
    name: kubelet
  - kind: User
    name: kubelet-bootstrap
  - kind: User
    name: kubelet-nodepool-bootstrap
  - kind: User
    name: nodeclient
  - kind: ServiceAccount
    name: node-bootstrapper
    namespace: openshift-machine-config-operator
  includeProtected: true
  limit: 60
  matchConditions:
  - expression: '!has(request.userInfo.groups) || !(''system:bootstrappers'' in request.userInfo.groups)
      || ''system:nodes'' in request.userInfo.groups'
    name: has-joined
  mode: Enforce
  per:
  - User
  period: 1h
  resourceRules:
  - apiGroups:
    - certificates.k8s.io
    operations:
    - CREATE
    resources:
    - certificatesigningrequests
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: creates
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.creates
spec:
  burst: 60000
  limit: 300
  mode: Enforce
  per:
  - User
  period: 1m
  resourceRules:
  - operations:
    - CREATE
    resources:
    - '*'
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: events
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.events
spec:
  burst: 2000
  includeProtected: true
  limit: 300
  mode: Enforce
  per:
  - User
  - Namespace
  period: 1m
  resourceRules:
  - apiGroups:
    - ""
    operations:
    - CREATE
    - UPDATE
    resources:
    - events
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: hot-lease
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.hot-lease
spec:
  burst: 120
  includeProtected: true
  limit: 120
  mode: Enforce
  per:
  - User
  - Object
  period: 1m
  resourceRules:
  - apiGroups:
    - coordination.k8s.io
    operations:
    - UPDATE
    resources:
    - leases
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: hot-object
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.hot-object
spec:
  burst: 300
  limit: 120
  mode: Enforce
  per:
  - User
  - Object
  period: 1m
  resourceRules:
  - operations:
    - UPDATE
    resources:
    - '*/*'
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: losses
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.losses
spec:
  burst: 350
  includeProtected: true
  limit: 350
  lockout: UntilReset
  mode: Enforce
  olderThan: 24h
  per:
  - User
  period: 1h
  unit: Losses
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: namespace-losses
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.namespace-losses
spec:
  burst: 250
  includeProtected: true
  limit: 250
  lockout: UntilReset
  mode: Enforce
  olderThan: 24h
  per:
  - User
  - Namespace
  period: 1h
  unit: Losses
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: object-bytes
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.object-bytes
spec:
  burst: 20
  limit: 10
  mode: Enforce
  per:
  - User
  - Object
  period: 1m
  resourceRules:
  - operations:
    - UPDATE
    resources:
    - '*/*'
  unit: MiB
---
apiVersion: sluice.dev/v1alpha1
kind: ClusterRateLimitPolicy
metadata:
  name: pod-churn
  labels:
    app.kubernetes.io/instance: sluice-policies
    app.kubernetes.io/managed-by: Helm
    app.kubernetes.io/name: sluice-policies
  annotations:
    sluice.dev/values-key: policies.pod-churn
spec:
  burst: 10000
  limit: 60
  mode: Enforce
  per:
  - Owner
  period: 1m
  resourceRules:
  - apiGroups:
    - ""
    operations:
    - CREATE
    resources:
    - pods
