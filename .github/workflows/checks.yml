name: Checks

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: dtolnay/rust-toolchain@1.100.1
        with:
          components: clippy, rustfmt
      - uses: Swatinem/rust-cache@v2
      # The interop tests get their S3 server from conda-forge.
      - uses: mamba-org/setup-micromamba@v2
      - run: bash .ci/run
