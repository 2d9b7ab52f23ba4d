# A tag v<version> becomes a release in the form that both registries index. A run by hand only builds.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, arch: amd64 }
          - { runner: ubuntu-24.04-arm, arch: arm64 }
    runs-on: ${{ matrix.runner }}
    # Debian 12 is what the lab runs on. The companion needs a glibc and a libvirt no older than those it is built with.
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Take the newest glibc, whose source is still served
        run: |
          sed -i 's/^Types: deb$/Types: deb deb-src/' /etc/apt/sources.list.d/debian.sources
          apt-get -qq update
          apt-get -qq install --no-install-recommends libc6-dev jq
      - run: make dist
      - if: matrix.arch == 'amd64'
        run: release/lgpl-sources.sh dist
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: |
            dist/*.zip
            dist/*.tar
          if-no-files-found: error

  macos:
    strategy:
      matrix:
        include:
          - { runner: macos-15-intel, arch: amd64 }
          - { runner: macos-15, arch: arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: brew install libvirt pkgconf
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make dist
      - uses: actions/upload-artifact@v4
        with:
          name: darwin-${{ matrix.arch }}
          path: dist/*.zip
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Check that the tag is the version in Cargo.toml
        run: ls "dist/terraform-provider-slipway_${GITHUB_REF_NAME#v}_linux_amd64.zip"
      - name: Sign
        env:
          GPG_PRIVATE_KEY: ${{ secrets.GPG_PRIVATE_KEY }}
          GPG_PASSPHRASE: ${{ secrets.GPG_PASSPHRASE }}
        run: |
          gpg --batch --import <<<"${GPG_PRIVATE_KEY:?set this secret as docs/guides/publishing.md says}"
          key=$(gpg --list-secret-keys --with-colons | awk -F: '$1 == "fpr" && !seen++ { print $10 }')
          release/seal.sh dist "$key"
      - name: Release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
