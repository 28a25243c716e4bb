name: guardproof
description: Shows whether the guards around an AI agent or a service work, by trying them
inputs:
  command:
    description: audit, check, run or merge
    default: run
  paths:
    description: Folders for audit and check, suites for run, or shards' JSON reports for merge. A path or glob a line.
    default: .
  shard:
    description: I/N, to run one part of the suites. A later job must merge the parts.
    default: ''
  args:
    description: More arguments, separated by spaces or lines, such as --strict
    default: ''
  reports:
    description: The folder that the reports are written to
    default: guardproof-reports
  version:
    description: The release to download. Without it, guardproof is taken from PATH, or else built from source.
    default: ''
  sha256:
    description: The checksum of that release's archive for this runner
    default: ''
  releases:
    description: The URL below which each release has its folder, if it is not the action's own repository
    default: ''
  hosts:
    description: The hosts to install if they are missing, such as claude-code, or none. With auto, those that the paths configure.
    default: auto
outputs:
  exit-code:
    description: 0 all pass or warn; 1 any fail; 2 bad usage or suite; 3 something is open
    value: ${{ steps.guardproof.outputs.exit-code }}
runs:
  using: composite
  steps:
    # Inputs travel as variables, so none of them is read as shell code.
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action-setup"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_VERSION: ${{ inputs.version }}
        INPUT_SHA256: ${{ inputs.sha256 }}
        INPUT_RELEASES: ${{ inputs.releases || format('{0}/{1}/releases/download', github.server_url, github.action_repository) }}
        INPUT_HOSTS: ${{ inputs.hosts }}
    - id: guardproof
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORTS: ${{ inputs.reports }}
