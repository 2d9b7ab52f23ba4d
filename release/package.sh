#!/usr/bin/env bash
# Packs the executables that were built for this machine into the zip that the registries expect.
#
#   package.sh BUILT DIST
set -euo pipefail

fail() {
  echo "package: $*" >&2
  exit 1
}

(($# == 2)) || fail "usage: package.sh BUILT DIST"
built=$1 dist=$2 name=terraform-provider-slipway
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

for program in $name slipway-libvirt; do
  [[ -x $built/$program ]] || fail "$built/$program is missing; run make build"
done
version=$("$built/$name" --version)
version=${version##* }
system=$(uname -s | tr '[:upper:]' '[:lower:]')
machine=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')

if [[ $system == linux ]]; then
  headers=$(LC_ALL=C readelf --program-headers "$built/$name")
  [[ $headers != *INTERP* ]] || fail "$built/$name is linked dynamically; make build links it statically"
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
install -m 755 "$built/$name" "$stage/${name}_v$version"
install -m 755 "$built/slipway-libvirt" "$stage"
install -m 644 "$root/LICENSE" "$root/release/NOTICE" "$root/release/LICENSE.LGPL-2.1" "$stage"

# With a fixed time and order, the same executables give the same checksum.
export TZ=UTC LC_ALL=C
touch -t 200001010000 "$stage"/*
zip=$dist/${name}_${version}_${system}_$machine.zip
mkdir -p "$dist"
rm -f "$zip"
zip -q -9 -X -j "$zip" "$stage"/*
echo "$zip"
