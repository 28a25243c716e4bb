# Builds the packages of each platform, and keeps them with the run. It publishes nothing.
name: release
on:
  workflow_dispatch:
  push:
    tags: ['v*']
permissions:
  contents: read

jobs:
  package:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/package --out dist
      - name: The npm package installs and starts
        run: npm install --prefix "$RUNNER_TEMP/trial" ./dist/*.tgz && "$RUNNER_TEMP/trial/node_modules/.bin/guardproof" policy
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
