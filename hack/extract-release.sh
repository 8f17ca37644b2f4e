#!/usr/bin/env bash
# Copies a release out of git history: extract-release.sh DIR [VERSION]
# The default is the latest release. make verify and the specs compare the work tree with that copy.
set -euo pipefail

dir=${1:?usage: extract-release.sh DIR [VERSION]}

# After a release, add its commit here and make it the default. Nothing else names a commit.
case ${2:-0.2.0} in
  0.1.0) release=14a99b3c9f71b6b03f52ffbe55630e01a15a2cc4 ;;
  0.2.0) release=4f2e946422e98ed34d6e71a98111c4b206704a78 ;;
  *) echo "There is no release $2." >&2 && exit 1 ;;
esac

repository=$(dirname "$0")/..
if ! git -C "$repository" cat-file -e "$release^{commit}"; then
  echo "The released commit $release is not in this repository's git history." >&2
  echo "Work in a full clone. In a shallow one, run: git fetch --unshallow" >&2
  exit 1
fi
mkdir -p "$dir"
git -C "$repository" archive "$release" | tar -x -C "$dir"
