#!/usr/bin/env bash
# Writes both charts and the plain manifest to DIR: manifests.sh DIR REPOSITORY
# They name the image that image.sh left in DIR by its digest, in that repository.
set -euo pipefail
: "${VERSION:?run this through make}" "${RELEASE_TIME:?}"

dir=$1
repository=$2
digest=$(cat "$dir/sluice-image.digest")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R charts config "$work"

# The digest is not a value, because it would then override a tag that the user sets.
yq --inplace ".annotations[\"sluice.dev/image-digest\"] = \"$digest\"" "$work/charts/sluice/Chart.yaml"
# yq would drop the blank lines of a file that users read.
sed "s|^  repository: sluice\$|  repository: $repository|" charts/sluice/values.yaml >"$work/charts/sluice/values.yaml"

# Helm records the time of each file in a package, and the time of the package in a registry.
find "$work/charts" -exec touch -d "$RELEASE_TIME" {} +
helm package "$work"/charts/* --destination "$dir"
touch -d "$RELEASE_TIME" "$dir"/*.tgz

(cd "$work/config" && kustomize edit set image "sluice=$repository@$digest")
kustomize build "$work/config" >"$dir/sluice.yaml"
