#!/usr/bin/env bash
# Installs pinned programs: install-tools.sh DIR NAME=VERSION...
# They end up in DIR/bin. The names are conda-forge's, but for promtool.
set -euo pipefail

dir=$1
shift
rm -rf "$dir"

# conda-forge has no promtool, and go install refuses its module's replace directive.
if [[ $1 == promtool=* ]]; then
  echo "Building $1"
  module=github.com/prometheus/prometheus@v${1#*=}
  export GOWORK=off
  go mod download "$module"
  exec go -C "$(go list -m -f '{{.Dir}}' "$module")" build -tags remove_all_sd -o "$dir/bin/" ./cmd/promtool
fi

if conda=$(command -v micromamba || command -v conda); then
  echo "Installing $*"
  exec "$conda" create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "$@"
fi

mkdir -p "$dir/bin"
export GOBIN=$dir/bin
for package; do
  version=${package#*=}
  case ${package%=*} in
    kubernetes-server)
      envtest=sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3
      cp "$(go run "$envtest" use "${version%.*}.x" --bin-dir "$dir" -p path)"/* "$GOBIN" ;;
    kubernetes-client | etcd) ;; # setup-envtest brings them
    kubernetes-helm) go install "helm.sh/helm/v${version%%.*}/cmd/helm@v$version" ;;
    golangci-lint) go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$version" ;;
    *) echo "Skipping $package: it needs micromamba or conda." >&2 ;;
  esac
done
