#!/usr/bin/env bash
# Installs and builds what the named parts need, and nothing that is already there.
#
#   setup.sh [build] [dist] [lint] [test] [hosts] [bench] [vms]
set -euo pipefail

here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export SLIPWAY_LAB_CACHE=${SLIPWAY_LAB_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/slipway-lab}

fail() {
  echo "lab: $*" >&2
  exit 1
}

require() {
  command -v "$1" >/dev/null || fail "$1 is missing. $2"
}

as_root() {
  if ((EUID == 0)); then
    "$@"
  else
    require sudo "This step needs root: install sudo, or run it as root."
    sudo --preserve-env "$@"
  fi
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  echo "lab: installing ${missing[*]}" >&2
  as_root apt-get -qq update || echo "lab: some package lists could not be updated; carrying on with the others" >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get -qq -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0 install --no-install-recommends "${missing[@]}" >/dev/null
}

packages=(build-essential pkg-config libvirt-dev)
downloads=()
images=()
nextest=false
host_packages=(curl debian-archive-keyring iproute2 mmdebstrap openssh-client procps systemd-container)
# No libvirt-daemon-system: that would start a libvirtd for the whole machine.
vm_packages=(dnsmasq-base dosfstools e2fsprogs fdisk iptables libvirt-clients libvirt-daemon libvirt-daemon-driver-qemu
  mtools openssh-server ovmf qemu-system-x86)

for part in "$@"; do
  case $part in
  build) ;;
  dist) packages+=(unzip zip) ;;
  lint)
    packages+=(shellcheck)
    downloads+=(actionlint)
    ;;
  test)
    nextest=true
    # The SSH client is tested against a real sshd, through sudo and with each kind of login shell.
    packages+=(fish openssh-server sudo tcsh)
    # openssl makes and judges certificates, and strace records the command lines on hosts.
    packages+=(openssl strace)
    downloads+=(clis)
    downloads+=(helm moto)
    ;;
  hosts)
    packages+=("${host_packages[@]}")
    downloads+=(clis addons kubernetes@1.34.3 kubernetes@1.33.4)
    images+=(host-tree host-images node-binaries@1.34.3 node-binaries@1.33.4 releases)
    packages+=(gpg gpg-agent)
    images+=(outside-tree runtime-downloads)
    ;;
  bench) downloads+=(peer) ;;
  vms)
    packages+=("${host_packages[@]}" "${vm_packages[@]}")
    downloads+=(clis addons kubernetes@1.34.3)
    images+=(vm-image blank-image virtualization)
    ;;
  *) fail "there is no part named $part; choose from build, dist, lint, test, hosts, bench and vms" ;;
  esac
done

require dpkg-query "The lab installs its packages with apt, so it needs Debian, Ubuntu or a relative."
require cargo "Install Rust as https://rustup.rs describes."
if ((${#downloads[@]} > 0)); then
  [[ $(uname -m) == x86_64 ]] || fail "the lab's hosts and VMs are x86-64, and this machine is $(uname -m)"
  require micromamba "Install it as https://mamba.readthedocs.io describes, under Micromamba Installation."
fi

install_packages "${packages[@]}"
# On its own and last, because installing qemu-system-x86 removes a qemu-utils of another version.
[[ " $* " != *" vms "* ]] || install_packages qemu-utils

if $nextest && ! cargo nextest --version >/dev/null 2>&1; then
  echo "lab: installing cargo-nextest" >&2
  cargo install --locked cargo-nextest
fi

# Downloads come first and without sudo, so that the cache belongs to the user and micromamba is on PATH.
((${#downloads[@]} == 0)) || "$here/artefact.sh" "${downloads[@]}" >/dev/null
((${#images[@]} == 0)) || as_root "$here/artefact.sh" "${images[@]}" >/dev/null
