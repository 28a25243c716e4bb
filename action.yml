name: guardproof
description: Shows whether the guards around an AI agent or a service work, by trying them
inputs:
  command:
    description: run, check or merge
    default: run
  paths:
    description: Suites for run, a folder for check, or shards' JSON reports for merge. A path or glob a line.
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
outputs:
  exit-code:
    description: 0 all pass or warn; 1 any fail; 2 bad usage or suite; 3 something is open
    value: ${{ steps.guardproof.outputs.exit-code }}
runs:
  using: composite
  steps:
    # Inputs travel as variables, so none of them is read as shell code.
    - id: guardproof
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_REPORTS: ${{ inputs.reports }}
