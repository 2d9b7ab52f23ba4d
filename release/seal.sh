#!/usr/bin/env bash
# Adds the manifest and the checksums to a directory of zips, and signs the checksums if a GPG key is named.
#
#   seal.sh DIST [KEY]
#
# GPG_PASSPHRASE unlocks the key where no agent can ask for it.
set -euo pipefail
shopt -s nullglob

fail() {
  echo "seal: $*" >&2
  exit 1
}

(($# == 1 || $# == 2)) || fail "usage: seal.sh DIST [KEY]"
dist=$1 key=${2:-}
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

zips=("$dist"/terraform-provider-slipway_*_*_*.zip)
((${#zips[@]} > 0)) || fail "$dist has no zip; run package.sh first"
release=${zips[0]%_*_*}
for zip in "${zips[@]}"; do
  [[ ${zip%_*_*} == "$release" ]] || fail "${zips[0]} and $zip are of different versions"
done

sums=${release}_SHA256SUMS
rm -f "$sums.sig"
install -m 644 "$root/terraform-registry-manifest.json" "${release}_manifest.json"
(cd "$dist" && sha256sum "${zips[@]##*/}" "${release##*/}_manifest.json") >"$sums"
echo "$sums"

[[ -n $key ]] || exit 0
# The registries take only a binary signature, whatever gpg.conf prefers.
sign=(--no-armor --local-user "$key" --output "$sums.sig" --detach-sign "$sums")
if [[ -n ${GPG_PASSPHRASE:-} ]]; then
  gpg --batch --pinentry-mode loopback --passphrase-fd 0 "${sign[@]}" <<<"$GPG_PASSPHRASE"
else
  gpg "${sign[@]}"
fi
echo "$sums.sig"
