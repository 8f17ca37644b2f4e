# Installs both charts with Flux. Put your own registry in the two URLs, and etcd's quota in the values.
#
# Each object is annotated so that no Kustomization prunes it. A source that comes back empty
# would otherwise uninstall Sluice along with everything that it is there to protect.
apiVersion: v1
kind: Namespace
metadata:
  name: sluice-system
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: sluice
  namespace: sluice-system
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
spec:
  interval: 1h
  url: oci://registry.example.com/team/charts/sluice
  ref: {semver: 0.3.x}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: sluice-policies
  namespace: sluice-system
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
spec:
  interval: 1h
  url: oci://registry.example.com/team/charts/sluice-policies
  ref: {semver: 0.3.x}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: sluice
  namespace: sluice-system
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: sluice}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: sluice-policies
  namespace: sluice-system
  annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}
spec:
  interval: 10m
  chartRef: {kind: OCIRepository, name: sluice-policies}
  dependsOn: [{name: sluice}]
  values:
    mode: Enforce
    storageGuard: {quota: 2Gi}
