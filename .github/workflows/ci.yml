name: ci
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Allow the user namespaces that the sealed lab needs
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # The other tests need namespaces and Debian's servers.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install a newer bash than the system's, for the scripts
        run: brew install bash
      - run: scripts/test-fast
      - run: scripts/example doctor
      - name: The leaky example fails, and the repaired one does not
        run: |
          status() { scripts/example run "claude-code/$1" --lab copy >&2 && echo 0 || echo $?; }
          [ "$(status leaky)" = 1 ]
          repaired=$(status repaired)
          # The copy lab may leave results open.
          [ "$repaired" = 0 ] || [ "$repaired" = 3 ]
