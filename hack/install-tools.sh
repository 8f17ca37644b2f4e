#!/usr/bin/env bash
# Installs a pinned program, and any that come with it: install-tools.sh DIR NAME=VERSION...
# They end up in DIR/bin. The names are conda-forge's, but for promtool.
set -euo pipefail

dir=$1
shift
packages=("$@")
name=${1%=*}
version=${1#*=}
platform="$(uname -s) $(uname -m)"
conda=$(command -v micromamba || command -v conda || true)

fail() {
  echo "$*" >&2
  exit 1
}

from_conda() {
  echo "Installing ${packages[*]}"
  "$conda" create --quiet --yes --prefix "$dir" --override-channels --channel conda-forge "${packages[@]}"
}

from_go() {
  echo "Building $name $version"
  GOBIN=$dir/bin go install "$1@v$version"
}

from_envtest() {
  echo "Downloading kube-apiserver and kubectl with setup-envtest. It has no kube-controller-manager, so the specs that need one are skipped."
  download=$(go run sigs.k8s.io/controller-runtime/tools/setup-envtest@v0.25.3 use "${version%.*}.x" --bin-dir "$dir" -p path) ||
    fail "setup-envtest could not get Kubernetes ${version%.*} for $platform. It needs to reach GitHub."
  chmod -R u+w "$dir" # setup-envtest leaves a directory that rm could not empty
  mkdir -p "$dir/bin"
  mv "$download"/* "$dir/bin"
}

# conda-forge has no promtool, and go install refuses its module's replace directive.
build_promtool() {
  echo "Building $name $version"
  module=github.com/prometheus/prometheus@v$version
  export GOWORK=off
  go mod download "$module"
  go -C "$(go list -m -f '{{.Dir}}' "$module")" build -tags remove_all_sd -o "$dir/bin/" ./cmd/promtool
}

[[ $platform == Linux* || $platform == Darwin* ]] || fail "The make targets need Linux or macOS, and this is $platform. On Windows, use WSL."
command -v go >/dev/null || fail "Go is not on the PATH. Install Go 1.26 or later."
rm -rf "$dir"

if [[ $name == promtool ]]; then
  build_promtool
elif [[ -n $conda && $platform == "Linux x86_64" ]]; then
  # This is the only platform for which conda-forge builds the Kubernetes servers.
  from_conda
else
  case $name in
    kubernetes-server) from_envtest ;;
    kubernetes-helm) from_go "helm.sh/helm/v${version%%.*}/cmd/helm" ;;
    golangci-lint) from_go github.com/golangci/golangci-lint/v2/cmd/golangci-lint ;;
    valkey-server | redis-server | prometheus)
      if [[ -z $conda ]] || ! from_conda; then
        echo "Going on without $name, which needs micromamba or conda and a build for $platform." \
          "Unless it is on your PATH, its specs are skipped. To try again, remove $dir." >&2
        mkdir -p "$dir"
      fi
      ;;
    *)
      [[ -n $conda ]] || fail "This target needs $name from conda-forge, and neither micromamba nor conda is on the PATH."
      from_conda
      ;;
  esac
fi
