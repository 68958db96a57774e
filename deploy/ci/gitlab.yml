# Jobs to extend: `.rebut` for the whole pipeline, and `.rebut-verify` for `rebut verify` alone. See docs/ci.md.
#
#   REBUT_SOURCE   the git address of Rebut's repository
#   REBUT_REF      the tag, branch or commit to install

.rebut-install:
  image: python:3.12 # any Debian or Ubuntu image with git, curl, Python 3.11 or later, and the project's toolchain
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
  timeout: 5h # a runner's own limit wins, and on GitLab.com that is 3h
  variables:
    GIT_STRATEGY: none
  cache:
    key: rebut-state
    paths: [state.rebut]
    when: always
  script:
    - |
      if [ "${CI_SERVER_VERSION_MAJOR:-17}" -lt 17 ]; then
        echo "rebut: this job needs GitLab 17. An older one may put the job's secrets into the text of the issue." >&2
        exit 2
      fi
      # Only the API can make a resource group keep its jobs in order.
      curl --silent --fail --max-time 30 --output /dev/null --request PUT --header @- \
        --header 'Content-Type: application/json' --data '{"process_mode": "oldest_first"}' \
        "${CI_API_V4_URL:-}/projects/${CI_PROJECT_ID:-}/resource_groups/rebut" \
        <<<"Authorization: Bearer ${REBUT_GITLAB__TOKEN:-${GITLAB_TOKEN:-}}" ||
        echo "rebut: could not set the resource group to oldest_first, so events may be taken out of order." >&2
      export REBUT_HOME="$tools/home"
      # Where there is no archive yet, a trial export still shows a bad key before any model is paid.
      if [ -e state.rebut ]; then "$tools/rebut/bin/rebut" import state.rebut; else "$tools/rebut/bin/rebut" export state.rebut; fi
      # A job that runs out of time saves no cache, so the run is interrupted a tenth before that.
      left=$((${CI_JOB_TIMEOUT:-18000} * 9 / 10 - SECONDS)) code=0
      timeout --signal=INT --kill-after=60 $((left > 0 ? left : 1)) "$tools/rebut/bin/rebut" ci || code=$?
      "$tools/rebut/bin/rebut" export state.rebut
      if [ "$code" = 124 ]; then echo "rebut: the job's time is up. The run is kept: comment '/rebut resume'." >&2; fi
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
    reports:
      codequality: rebut-annotations.json
    when: always
  script:
    - |
      set -- --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --head "${CI_MERGE_REQUEST_SOURCE_BRANCH_SHA:-$CI_COMMIT_SHA}"
      while read -r glob; do set -- "$@" ${glob:+"--expect-change=$glob"}; done <<<"$REBUT_EXPECT_CHANGE"
      while read -r -d , label; do
        case "$label" in
          preserves-behaviour | adds-tests | untestable | expect-change=?* | waive=?*) set -- "$@" "--$label" ;;
        esac
      done <<<"${CI_MERGE_REQUEST_LABELS:-},"
      "$tools/rebut/bin/rebut" verify "$@" --output rebut-evidence.json --gitlab-annotations rebut-annotations.json
