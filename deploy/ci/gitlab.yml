# Jobs to extend: `.rebut` for the whole pipeline, and `.rebut-verify` for `rebut verify` alone. See docs/ci.md.
#
#   REBUT_SOURCE   the git address of Rebut's repository
#   REBUT_REF      the tag, branch or commit to install

.rebut-install:
  image: python:3.12 # any Debian or Ubuntu image with git, Python 3.11 or later, and the project's toolchain
  before_script:
    - |
      tools=$(mktemp -d)
      git init --quiet "$tools/source"
      git -C "$tools/source" fetch --quiet --depth 1 -- "${REBUT_SOURCE:?}" "${REBUT_REF:?}"
      git -C "$tools/source" checkout --quiet FETCH_HEAD
      "$tools/source/deploy/ci/sandbox.sh"
      "$tools/source/deploy/ci/install.sh" python3 "$tools/rebut"

.rebut:
  extends: .rebut-install
  rules:
    - if: $CI_PIPELINE_SOURCE == "trigger"
  needs: []
  # A resource group is named before any job can read the event, so all issues share one.
  resource_group: rebut
  interruptible: false
  timeout: 5h
  variables:
    GIT_STRATEGY: none
  cache:
    key: rebut-state
    paths: [state.rebut]
    when: always
  script:
    - |
      export REBUT_HOME="$tools/home"
      # Where there is no archive yet, a trial export still shows a bad key before any model is paid.
      if [ -e state.rebut ]; then "$tools/rebut/bin/rebut" import state.rebut; else "$tools/rebut/bin/rebut" export state.rebut; fi
      code=0
      "$tools/rebut/bin/rebut" ci || code=$?
      "$tools/rebut/bin/rebut" export state.rebut
      # A run that waits for a person has not failed.
      exit $((code == 3 ? 0 : code))

.rebut-verify:
  extends: .rebut-install
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # the merge base must be in the clone
    REBUT_EXPECT_CHANGE: "" # globs over test ids, one on each line
  artifacts:
    paths: [rebut-evidence.json]
    when: always
  script:
    - |
      set -- --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --head "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
      while read -r glob; do set -- "$@" ${glob:+"--expect-change=$glob"}; done <<<"$REBUT_EXPECT_CHANGE"
      case ",${CI_MERGE_REQUEST_LABELS:-}," in *,preserves-behaviour,*) set -- "$@" --preserves-behaviour ;; esac
      "$tools/rebut/bin/rebut" verify "$@" --output rebut-evidence.json
