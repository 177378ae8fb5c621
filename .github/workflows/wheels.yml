# Builds one abi3 wheel for each platform and a source archive, and tests each wheel. It publishes nothing.
# It also builds the Metal back end.
name: wheels

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - name: Test the wheel
        shell: bash
        run: |
          python -m pip install 'pip>=25.1'
          python -m pip install dist/congruo-*.whl --group test
          python -m pytest python/tests
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist

  metal:
    runs-on: macos-latest
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: cargo build --locked --features metal

  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist
