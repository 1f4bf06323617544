name: rollcall conformance
description: Judge a DaemonSet controller, write the job's summary, and upload the run.

inputs:
  controller:
    description: The subject, such as the path of a profile or of a kube-controller-manager.
    required: true
  args:
    description: More flags for rollcall conformance, one on each line, such as --strict or --focus=^rollout/
    default: ""
  out:
    description: The run's folder. It must not hold a run yet.
    default: rollcall-run
  artifact:
    description: The name to upload that folder under.
    default: rollcall-run

outputs:
  exit-code:
    description: rollcall's exit code. 1 is a verdict against the controller; 2 and 3 say nothing about it.
    value: ${{ steps.judge.outputs.exit-code }}

runs:
  using: composite
  steps:
    - uses: actions/cache@v6
      with:
        path: ~/.cache/rollcall
        key: rollcall-${{ runner.os }}-${{ runner.arch }}-${{ hashFiles('**/go.sum') }}
        restore-keys: rollcall-${{ runner.os }}-${{ runner.arch }}-
    - id: judge
      shell: bash
      run: '"$GITHUB_ACTION_PATH/run.sh"'
      env:
        INPUT_CONTROLLER: ${{ inputs.controller }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_OUT: ${{ inputs.out }}
    - uses: actions/upload-artifact@v7
      if: always()
      with:
        name: ${{ inputs.artifact }}
        path: ${{ inputs.out }}
