# Builds the command, the wheel and the npm package for each platform, and attaches them to a draft release.
# The tests run on Linux x86-64 only. On the other platforms, each build is only made to play the demo.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    # On Linux, an old glibc makes files that load on every newer one.
    container: ${{ matrix.container }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { platform: linux-x64, runner: ubuntu-24.04, container: "quay.io/pypa/manylinux_2_28_x86_64" }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, container: "quay.io/pypa/manylinux_2_28_aarch64" }
          - { platform: darwin-arm64, runner: macos-15 }
          - { platform: darwin-x64, runner: macos-15-intel }
          - { platform: win32-x64, runner: windows-2025, suffix: .exe }
    env:
      # Windows runners have no assembler for the cryptography library, which ships these objects for that case.
      AWS_LC_SYS_PREBUILT_NASM: "1"
    steps:
      - uses: actions/checkout@v5
      - uses: dtolnay/rust-toolchain@1.95.0
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: astral-sh/setup-uv@v7

      - name: The command
        run: |
          cargo build --release --locked -p undaunted-cli
          target/release/undaunted demo
          mkdir dist
          tar -czf dist/undaunted-${{ matrix.platform }}.tar.gz LICENSE-* -C target/release undaunted${{ matrix.suffix }}

      - name: The wheel
        run: |
          uvx maturin build --release --out dist
          uvx --from dist/*.whl undaunted demo

      - name: The Node addon
        working-directory: node
        run: |
          npm ci --ignore-scripts
          npm run build
          npm exec -- undaunted demo

      - uses: actions/upload-artifact@v5
        with:
          name: dist-${{ matrix.platform }}
          path: dist
          if-no-files-found: error
      - uses: actions/upload-artifact@v5
        with:
          name: addon-${{ matrix.platform }}
          path: node/addons
          if-no-files-found: error

  npm:
    name: One npm package with every platform's addon
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v6
        with:
          pattern: addon-*
          path: node/addons
          merge-multiple: true
      - working-directory: node
        run: |
          npm ci --ignore-scripts
          npx tsc -p src
          npm pack --ignore-scripts
      - uses: actions/upload-artifact@v5
        with:
          name: dist-npm
          path: node/*.tgz
          if-no-files-found: error

  release:
    if: github.ref_type == 'tag'
    needs: npm
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v6
        with:
          pattern: dist-*
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --repo "$GITHUB_REPOSITORY"
        env:
          GH_TOKEN: ${{ github.token }}
