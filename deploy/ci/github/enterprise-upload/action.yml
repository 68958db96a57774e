name: Keep Rebut's state on Enterprise Server
description: A part of Rebut's Action, which copies it into the workspace.

inputs:
  issue:
    description: The issue's number.
    required: true

runs:
  using: composite
  steps:
    - if: always()
      uses: actions/upload-artifact@v3.2.2
      with:
        name: rebut-issue-${{ inputs.issue }}
        path: ${{ runner.temp }}/issue.rebut

    - if: always()
      uses: actions/upload-artifact@v3.2.2
      with:
        name: rebut-priors
        path: ${{ runner.temp }}/priors.rebut
