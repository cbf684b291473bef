# Builds a wheel and a binary for each platform, and tests one against the other there.
# A tag also gets a draft release that holds them. Nothing is published to a registry.
name: release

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
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
          - { runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      TARGET: ${{ matrix.target }}
      UNPLANT: target/${{ matrix.target }}/release/unplant${{ matrix.suffix }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      # The oldest Python that the wheel is for.
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"

      - name: Build the binary
        run: |
          rustup toolchain install 1.95 --profile minimal
          cargo +1.95 build --release --locked --target "$TARGET" --bin unplant
          mkdir -p dist "unplant-$TARGET"
          cp -r "$UNPLANT" README.md LICENSE-* man "unplant-$TARGET"
          tar -czf "dist/unplant-$TARGET.tar.gz" "unplant-$TARGET"

      # On Linux this builds in a container, against glibc 2.28.
      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: "1.95"
          manylinux: "2_28"
          args: --release --out wheel --target-dir target/wheel

      - name: Test the wheel against the binary
        run: |
          cp wheel/*.whl dist
          python -m pip install dist/*.whl pytest==9.2.0
          python -m pytest python/tests --ignore python/tests/test_sdks.py

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum unplant-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." unplant-* SHA256SUMS
