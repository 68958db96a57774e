# Save as .github/workflows/rebut.yml. Replace OWNER, REF and MODEL, and add the two secrets.
name: Rebut

on:
  issues:
    types: [labeled]
  issue_comment:
    types: [created]
  pull_request_review:
    types: [submitted]
  workflow_run:
    workflows: [CI] # the workflows whose failure on Rebut's pull request it should mend
    types: [completed]
    branches: [rebut/**, rebut-*]

permissions: {}

jobs:
  issue:
    # This only saves runner time. Rebut itself checks that the sender has write access.
    if: >-
      github.event.label.name == 'rebut'
      || startsWith(github.event.comment.body, '/rebut')
      || startsWith(github.event.pull_request.head.ref, 'rebut')
      || github.event.workflow_run.conclusion == 'failure'
    runs-on: ubuntu-latest
    permissions:
      pull-requests: read
    outputs:
      number: ${{ steps.issue.outputs.number }}
    steps:
      - id: issue
        uses: OWNER/rebut/actions/issue@REF

  rebut:
    needs: issue
    if: needs.issue.outputs.number != ''
    runs-on: ubuntu-latest
    timeout-minutes: 300
    concurrency:
      group: rebut-issue-${{ needs.issue.outputs.number }}
      queue: max # without it, a third event would cancel the second while that waits
    permissions:
      actions: read
      checks: read
      contents: write
      issues: write
      pull-requests: write
      statuses: write
    steps:
      # Set up the project's toolchain here, if the runner lacks it. No checkout is needed.
      - uses: OWNER/rebut@REF
        with:
          issue: ${{ needs.issue.outputs.number }}
          model: anthropic:MODEL
          state-key: ${{ secrets.REBUT_STATE_KEY }}
          # To act as a GitHub App, whose pull requests start CI at once:
          # app-id: ${{ vars.REBUT_APP_ID }}
          # private-key: ${{ secrets.REBUT_APP_KEY }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
