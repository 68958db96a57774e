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
    description: The path of a file that holds what `rebut verify --json` prints.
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
        # What a test prints must not pass for a workflow command, nor for Markdown.
        pause=$(cat /proc/sys/kernel/random/uuid)
        echo "::stop-commands::$pause"
        "$RUNNER_TEMP/rebut/bin/rebut" verify "$@" --json >"$evidence" || code=$?
        jq --raw-output '
          select(.verdict) | "Rebut: \(.verdict)", .reasons[], "",
          (.failToPass[:50][] | "fail to pass: \(.)"), (.failures[:50][] | "failing: \(.test): \(.message[:500])"),
          (.findings[:50][] | "\(.kind): \(.path): \(.detail)")
        ' "$evidence" | tr '\r' '\n' | sed 's/^/    /' | tee --append "$GITHUB_STEP_SUMMARY"
        echo "::$pause::"
        jq --raw-output '"verdict=\(.verdict // "")"' "$evidence" >>"$GITHUB_OUTPUT"
        exit "$code"
