# The breaks with the latest release that are made on purpose. Empty this list after a release.
#
# - break: a line that make verify prints, such as "command line: sluice serve --old: removed". A * stands for any text with no slash.
#   step: words that tell users what to do about it, from the newest section of CHANGELOG.md
- break: "chart values: sluice-policies/* .storageAbove: removed"
  step: Remove those values, and set `storageGuard.quota` to etcd's quota.
- break: "chart values: sluice-policies/* .policies.bytes*: removed"
  step: Remove those values, and set `storageGuard.quota` to etcd's quota.
- break: "chart values: sluice-policies/* .policies.lease-bytes*: removed"
  step: Remove those values, and set `storageGuard.quota` to etcd's quota.
- break: "chart values: sluice-policies/* .policies.storage-brake*: removed"
  step: Remove those values, and set `storageGuard.quota` to etcd's quota.
- break: "chart values: sluice-policies/values.yaml .policies.creates.burst: changed from 2000 to 60000"
  step: "`policies.creates.burst=2000`"
- break: "chart values: sluice-policies/values.yaml .policies.pod-churn.burst: changed from 1000 to 10000"
  step: "`policies.pod-churn.burst=1000`"
- break: "chart values: sluice-policies/* .policies.*-deletions*: removed"
  step: Restate their values under `policies.losses` and `policies.namespace-losses`
- break: "chart values: sluice-policies/* .policies.claim-cascades*: removed"
  step: Restate their values under `policies.losses` and `policies.namespace-losses`
- break: "command line: sluice * --namespace: changed from string to strings"
  step: A second `-n` now adds a namespace, where it used to replace the first.
- break: "chart values: sluice/values.yaml .webhook.port: changed from 9443 to *"
  step: set `webhook.port=9443`
