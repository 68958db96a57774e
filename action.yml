name: Rebut
description: Turns a labelled issue into a debated spec, a tested change and a pull request.
branding:
  icon: git-pull-request
  color: purple

inputs:
  issue:
    description: The issue's number, from the action in `actions/issue`.
    required: true
  model:
    description: A model SPEC, such as `anthropic:MODEL`. Give its key in the step's `env`.
    required: true
  challenger-model:
    description: Another model SPEC for the Challengers.
  state-key:
    description: A secret of at least 32 characters that seals the state archive.
    required: true
  token:
    description: Reads the issue, pushes the branch and opens the pull request. It must outlast the run.
    default: ${{ github.token }}
  app-id:
    description: A GitHub App to act as, in place of `token`. Its tokens last an hour, and Rebut renews them.
  private-key:
    description: That App's private key, from a secret.

outputs:
  status:
    description: delivered, unchanged, waiting, failed, cancelled, or ignored if the event asked nothing of Rebut.
    value: ${{ steps.run.outputs.status }}
  run:
    description: The run's id.
    value: ${{ steps.run.outputs.run }}
  pull-request:
    description: The pull request's address, once there is one.
    value: ${{ steps.run.outputs.pull-request }}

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
        "$GITHUB_ACTION_PATH/deploy/ci/sandbox.sh"
        "$GITHUB_ACTION_PATH/deploy/ci/install.sh" "$PYTHON" "$RUNNER_TEMP/rebut"

    - name: Restore the issue's runs and the priors
      id: restore
      shell: bash
      env:
        ARTIFACTS_TOKEN: ${{ github.token }}
        ISSUE: ${{ inputs.issue }}
        REBUT_HOME: ${{ runner.temp }}/rebut-home
        REBUT_STATE_KEY: ${{ inputs.state-key }}
      run: |
        if [[ ! $ISSUE =~ ^[0-9]+$ || ${#REBUT_STATE_KEY} -lt 32 ]]; then
          echo "::error::Set the inputs: issue to a number, and state-key to a secret of at least 32 characters."
          exit 2
        fi
        "$GITHUB_ACTION_PATH/deploy/ci/github/restore.sh" "rebut-issue-$ISSUE" 1
        # Jobs for other issues run side by side, so the newest archive alone may lack their lessons.
        "$GITHUB_ACTION_PATH/deploy/ci/github/restore.sh" rebut-priors 5 || echo "::warning::Some priors were not restored."

    - name: Run Rebut
      id: run
      shell: bash
      env:
        APP_ID: ${{ inputs.app-id }}
        APP_KEY: ${{ inputs.private-key }}
        GITHUB_TOKEN: ${{ inputs.token }}
        REBUT_CHALLENGER_MODEL: ${{ inputs.challenger-model }}
        REBUT_HOME: ${{ runner.temp }}/rebut-home
        REBUT_MODEL: ${{ inputs.model }}
      run: |
        if [ -n "$APP_ID$APP_KEY" ]; then export REBUT_GITHUB__APP_ID=$APP_ID REBUT_GITHUB__PRIVATE_KEY=$APP_KEY; fi
        unset APP_ID APP_KEY
        # What a model or a test prints must not pass for a workflow command.
        pause=$(cat /proc/sys/kernel/random/uuid) code=0
        exec 2>&1
        echo "::stop-commands::$pause"
        "$RUNNER_TEMP/rebut/bin/rebut" ci --json >"$RUNNER_TEMP/rebut.json" || code=$?
        echo "::$pause::"
        jq --raw-output '"status=\(.status // "failed")", "run=\(.run // "")", "pull-request=\(.pullRequest.url // "")"' \
          "$RUNNER_TEMP/rebut.json" >>"$GITHUB_OUTPUT"
        # If it is the forge that refuses, the thread cannot be told.
        if [ "$(jq --raw-output .stop.kind "$RUNNER_TEMP/rebut.json")" = outage ]; then
          echo "::warning::The run waits, since a service is down or refuses a token. Its work is kept: comment '/rebut resume'."
        fi
        # A run that waits for a person has not failed.
        exit $((code == 3 ? 0 : code))

    - name: Seal the state
      id: seal
      if: always() && steps.restore.outcome == 'success' && steps.run.outputs.status != 'ignored'
      shell: bash
      env:
        REBUT_HOME: ${{ runner.temp }}/rebut-home
        REBUT_STATE_KEY: ${{ inputs.state-key }}
      run: |
        "$RUNNER_TEMP/rebut/bin/rebut" export "$RUNNER_TEMP/issue.rebut"
        "$RUNNER_TEMP/rebut/bin/rebut" export --priors-only "$RUNNER_TEMP/priors.rebut"
        case $GITHUB_SERVER_URL in
          https://github.com | https://*.ghe.com) echo host=cloud >>"$GITHUB_OUTPUT" ;;
          *)
            cp -RT "$GITHUB_ACTION_PATH/deploy/ci/github/enterprise-upload" "$GITHUB_WORKSPACE/.rebut-upload"
            echo host=server >>"$GITHUB_OUTPUT"
            ;;
        esac

    # Enterprise Server takes only upload-artifact v3, and github.com fails a job that names v3 even in a skipped step.
    # An action in the workspace is not read until it is reached.
    - if: always() && steps.seal.outputs.host == 'server'
      uses: ./.rebut-upload
      with:
        issue: ${{ inputs.issue }}

    - if: always() && steps.seal.outputs.host == 'cloud'
      uses: actions/upload-artifact@v6
      with:
        name: rebut-issue-${{ inputs.issue }}
        path: ${{ runner.temp }}/issue.rebut
        compression-level: 0
        overwrite: true

    - if: always() && steps.seal.outputs.host == 'cloud'
      uses: actions/upload-artifact@v6
      with:
        name: rebut-priors
        path: ${{ runner.temp }}/priors.rebut
        compression-level: 0
        overwrite: true
