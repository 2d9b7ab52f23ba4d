#!/usr/bin/env bash
# Collects the source of the libraries that NOTICE names. Run it where the executables were built: on Debian, with
# deb-src lines in apt's sources.
#
#   lgpl-sources.sh DIST
set -euo pipefail

dist=${1:?usage: lgpl-sources.sh DIST}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

cargo metadata --locked --format-version 1 |
  jq -r '.packages[] | select(.name == "virt" or .name == "virt-sys") | .manifest_path' |
  while read -r manifest; do cp -R "$(dirname "$manifest")" "$stage"; done
glibc=$(dpkg-query -W -f '${source:Package}=${source:Version}' libc6-dev)
(cd "$stage" && apt-get -qq source --download-only "$glibc")

mkdir -p "$dist"
tar -C "$stage" -cf "$dist/lgpl-sources.tar" .
