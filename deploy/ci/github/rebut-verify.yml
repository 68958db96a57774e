# Save as .github/workflows/rebut-verify.yml, and replace OWNER and REF. It needs no model and no secret.
name: Rebut verify

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0 # the merge base must be in the clone
          persist-credentials: false
      # Set up the project's toolchain here, if the runner lacks it.
      - uses: OWNER/rebut/actions/verify@REF
        with:
          labels: ${{ toJSON(github.event.pull_request.labels.*.name) }}
