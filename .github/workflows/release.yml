name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  archive:
    strategy:
      matrix:
        include:
          - { platform: x86_64-unknown-linux-musl, runner: ubuntu-24.04 }
          - { platform: aarch64-unknown-linux-musl, runner: ubuntu-24.04-arm }
          - { platform: x86_64-apple-darwin, runner: macos-15-intel }
          - { platform: aarch64-apple-darwin, runner: macos-15 }
          - { platform: x86_64-pc-windows-msvc, runner: windows-2025 }
          - { platform: aarch64-pc-windows-msvc, runner: windows-11-arm }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup update stable && rustup default stable && rustup target add "$PLATFORM"
      - run: scripts/package "$PLATFORM"
      - uses: ./
        with:
          from: file:///${{ github.workspace }}/target/dist
          run: "false"
      - name: The archive has the tag's version, and finds the demo's errors
        run: |
          test "$(cargo-diag --version)" = "cargo-diag ${GITHUB_REF_NAME#v}"
          report=$(cargo-diag --manifest-path fixtures/demo/Cargo.toml) || true
          [[ $report == *'"code":"E0061"'* ]]
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: target/dist/*
  publish:
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./cargo-diag-*
        env:
          GH_TOKEN: ${{ github.token }}
