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
  labels:
    description: >-
      The pull request's labels, as a JSON list. These are taken as flags of `rebut verify`: preserves-behaviour,
      adds-tests, untestable, expect-change=GLOB and waive=ID.
    default: "[]"

outputs:
  verdict:
    description: proven, preserved, unverified, unproven or refuted. Empty if the check could not run.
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
        LABELS: ${{ inputs.labels }}
        PRESERVES_BEHAVIOUR: ${{ inputs.preserves-behaviour }}
      run: |
        set -- "--repo=$CHECKOUT" "--base=${BASE:?Outside a pull request, set the input base.}" "--head=$HEAD"
        while read -r glob; do set -- "$@" ${glob:+"--expect-change=$glob"}; done <<<"$EXPECT_CHANGE"
        if [ "$PRESERVES_BEHAVIOUR" = true ]; then set -- "$@" --preserves-behaviour; fi
        labels=$(jq --raw-output '.[]? | gsub("\\s"; " ")' <<<"$LABELS")
        while read -r label; do
          case "$label" in
            preserves-behaviour | adds-tests | untestable | expect-change=?* | waive=?*) set -- "$@" "--$label" ;;
          esac
        done <<<"$labels"
        evidence="$RUNNER_TEMP/rebut-evidence.json" annotations="$RUNNER_TEMP/rebut-annotations" code=0
        rm -f "$evidence"
        echo "::error title=Rebut::The change could not be verified. The log says why." >"$annotations"
        # What a test prints must not pass for a workflow command.
        pause=$(cat /proc/sys/kernel/random/uuid)
        exec 2>&1
        echo "::stop-commands::$pause"
        "$RUNNER_TEMP/rebut/bin/rebut" verify "$@" --markdown --output "$evidence" --github-annotations "$annotations" |
          tee --append "$GITHUB_STEP_SUMMARY" || code=$?
        echo "::$pause::"
        cat "$annotations"
        if [ -e "$evidence" ]; then jq --raw-output '"verdict=\(.verdict)"' "$evidence" >>"$GITHUB_OUTPUT"; fi
        exit "$code"
