#!/usr/bin/env bash
# Fails if make generate would change, add or remove a file, if a go.mod is
# untidy, or if the work tree breaks a name that the latest release's docs show.
set -euo pipefail
cd "$(dirname "$0")/.."

checksums() { git ls-files -z --cached --others --exclude-standard | sort -z | xargs -0 cksum 2>&1 || true; }

before=$(checksums)
make generate
if ! diff <(echo "$before") <(checksums); then
  echo "The files above were out of date. Commit what make generate wrote." >&2
  exit 1
fi

for module in $(git ls-files go.mod '*/go.mod'); do
  go -C "$(dirname "$module")" mod tidy -diff
done

released=$(mktemp -d)
trap 'rm -rf "$released"' EXIT
hack/extract-release.sh "$released"
go -C hack/compat run . "$released" "$PWD"
