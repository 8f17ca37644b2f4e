# Installs both charts with Argo CD. Put your own registry in the two repoURLs, and etcd's quota in the values.
# This follows Argo CD's documentation, and has not been run against it.
#
# The annotation keeps a parent Application from pruning these two. They have no finalizer, so
# deleting one leaves Sluice running, and they do not prune, so a chart that renders empty removes nothing.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sluice
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/sync-wave: "-2"
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: sluice-system}
  source:
    repoURL: registry.example.com/team/charts
    chart: sluice
    targetRevision: 0.3.*
  syncPolicy:
    automated: {prune: false}
    syncOptions: [CreateNamespace=true, ServerSideApply=true, RespectIgnoreDifferences=true]
  # Sluice fills in parts of these itself.
  ignoreDifferences:
    - {group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration, managedFieldsManagers: [sluice]}
    - {kind: Secret, namespace: sluice-system, jsonPointers: [/data]}
    - {kind: ConfigMap, namespace: sluice-system, managedFieldsManagers: [sluice]}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sluice-policies
  namespace: argocd
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    argocd.argoproj.io/sync-wave: "-1"
spec:
  project: default
  destination: {server: "https://kubernetes.default.svc", namespace: sluice-system}
  source:
    repoURL: registry.example.com/team/charts
    chart: sluice-policies
    targetRevision: 0.3.*
    helm:
      valuesObject:
        mode: Enforce
        storageGuard: {quota: 2Gi}
  syncPolicy:
    automated: {prune: false}
    # The first tries fail, until Sluice's CRDs are there.
    retry: {limit: 10}
