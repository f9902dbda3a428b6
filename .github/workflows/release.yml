# Builds and tests every package of a release, and keeps them as artifacts. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  linux-and-windows:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run windows packages
      - run: scripts/wheels && scripts/windows-zip
      - run: build/ports/tools/bin/python -m build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: linux-and-windows
          path: dist

  on-windows:
    needs: linux-and-windows
    runs-on: windows-2025
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v5
        with:
          name: linux-and-windows
          path: dist
      - run: |
          pip install "$(echo dist/*win_amd64.whl)[test]"
          unzip -q dist/*.zip
          PIXHOUND=$(cygpath -aw pixhound-*/bin/pixhound.exe)
          export PIXHOUND
          pytest tests/python tests/ports

  macos:
    strategy:
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run cibuildwheel --output-dir dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
