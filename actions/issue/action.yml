name: Rebut issue
description: Finds the issue that an event concerns, so that all jobs for one issue can share a concurrency group.

outputs:
  number:
    description: The issue's number. For a pull request, the one that it closes, or empty if it closes none.
    value: ${{ steps.issue.outputs.number }}

runs:
  using: composite
  steps:
    - id: issue
      shell: bash
      env:
        TOKEN: ${{ github.token }}
      run: |
        pull=$(jq '.workflow_run.pull_requests[0].number // empty' "$GITHUB_EVENT_PATH")
        if [ -n "$pull" ]; then
          curl --silent --show-error --fail --header @- "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/pulls/$pull" \
            <<<"Authorization: Bearer $TOKEN" | jq '{pull_request: .}'
        else
          cat "$GITHUB_EVENT_PATH"
        fi | jq --raw-output '
          def closes: [(.pull_request // .issue).body // "" | scan("(?:^|\n)Closes #([0-9]+)\\.")][0][0] // "";
          "number=\(if .issue and (.issue.pull_request | not) then .issue.number else closes end)"
        ' >>"$GITHUB_OUTPUT"
