name: Rebut verify
description: Checks that a change's tests fail without it and pass with it, and that nothing was broken or loosened.

inputs:
  base:
    description: The ref to compare with.
    default: ${{ github.event.pull_request.base.sha }}
  head:
    description: The ref that holds the change.
    default: ${{ github.event.pull_request.head.sha || 'HEAD' }}
  path:
    description: The checkout's folder.
    default: .
  expect-change:
    description: Globs over the ids of old tests whose expectations must change, one on each line.
  preserves-behaviour:
    description: Whether the change means to keep behaviour, as docs and refactors do.
    default: "false"

outputs:
  verdict:
    description: proven, preserved, unproven or refuted. Empty if the check could not run.
    value: ${{ steps.verify.outputs.verdict }}
  evidence:
    description: The path of the evidence file.
    value: ${{ runner.temp }}/rebut-evidence.json

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install Rebut
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$GITHUB_ACTION_PATH/../../deploy/ci/sandbox.sh"
        "$GITHUB_ACTION_PATH/../../deploy/ci/install.sh" "$PYTHON" "$RUNNER_TEMP/rebut"

    - name: Verify
      id: verify
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        CHECKOUT: ${{ inputs.path }}
        EXPECT_CHANGE: ${{ inputs.expect-change }}
        HEAD: ${{ inputs.head }}
        PRESERVES_BEHAVIOUR: ${{ inputs.preserves-behaviour }}
      run: |
        set -- "--repo=$CHECKOUT" "--base=${BASE:?Outside a pull request, set the input base.}" "--head=$HEAD"
        while read -r glob; do set -- "$@" ${glob:+"--expect-change=$glob"}; done <<<"$EXPECT_CHANGE"
        if [ "$PRESERVES_BEHAVIOUR" = true ]; then set -- "$@" --preserves-behaviour; fi
        evidence="$RUNNER_TEMP/rebut-evidence.json" code=0
        rm -f "$evidence"
        # What a test prints must not pass for a workflow command.
        pause=$(cat /proc/sys/kernel/random/uuid)
        exec 2>&1
        echo "::stop-commands::$pause"
        "$RUNNER_TEMP/rebut/bin/rebut" verify "$@" --markdown --output "$evidence" |
          tee --append "$GITHUB_STEP_SUMMARY" || code=$?
        echo "::$pause::"
        if [ -e "$evidence" ]; then jq --raw-output '"verdict=\(.verdict)"' "$evidence" >>"$GITHUB_OUTPUT"; fi
        exit "$code"
