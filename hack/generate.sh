#!/usr/bin/env bash
# Writes every generated file: generate.sh VERSION
# Run it through make generate, which brings the tools.
set -euo pipefail
cd "$(dirname "$0")/.."

version=${1:?run make generate, which reads the version from cmd/sluice/version.go}
for chart in charts/*/Chart.yaml; do
  text=$(sed -E "s/^(version|appVersion): .*/\1: $version/" "$chart")
  echo "$text" >"$chart"
done

rm -f config/crd/*.yaml charts/sluice/files/crds/*.yaml
controller-gen object crd paths=./api/... output:crd:dir=config/crd
controller-gen object paths=./internal/policy/rawpolicy
go run ./hack/resources
# A chart can hold only files from its own directory.
cp config/crd/*.yaml charts/sluice/files/crds

render() {
  echo "# Generated from charts/sluice by make generate. Do not edit."
  helm template sluice charts/sluice --namespace sluice-system --kube-version 1.30.0 "${@/#/--show-only=templates/}" |
    grep -v -e '^# Source: ' -e 'app.kubernetes.io/managed-by: Helm' -e '^$'
}
render serviceaccount.yaml rbac.yaml user-roles.yaml >config/rbac.yaml
render certificate.yaml checkpoint.yaml history.yaml journal.yaml service.yaml priorityclass.yaml deployment.yaml webhook.yaml >config/sluice.yaml

# sluice report replays logs through these, unless it is given others.
{
  echo "# Generated from charts/sluice-policies by make generate. Do not edit."
  helm template sluice-policies charts/sluice-policies --kube-version 1.30.0 --set mode=Enforce --show-only=templates/policies.yaml | grep -v -e '^# Source: ' -e '^$'
} >internal/cli/builtin/policies.yaml

# The reference of the commands is the help of a binary that has the files above in it.
go build -o bin/sluice ./cmd/sluice
go run ./hack/reference
