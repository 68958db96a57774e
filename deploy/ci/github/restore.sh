#!/usr/bin/env bash
# Usage: restore.sh NAME COUNT
# Imports the newest COUNT artifacts of that name, whichever workflow run of this repository left them.
set -euo pipefail

artifacts="$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/actions/artifacts"
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

# The token goes by standard input, so that no other process sees it. curl drops it when redirected to another host.
get() {
  curl --silent --show-error --fail --location --retry 3 --max-time 600 --max-filesize 1100M --header @- \
    --output "$2" "$1" <<<"Authorization: Bearer $ARTIFACTS_TOKEN"
}

get "$artifacts?name=$1&per_page=100" "$folder/list.json"
# A fork's workflow can leave an artifact of any name.
newest=$(jq --argjson count "$2" '
  [.artifacts[] | select((.expired | not) and .workflow_run.head_repository_id == .workflow_run.repository_id)]
  | sort_by(.created_at) | reverse | .[:$count][].id' "$folder/list.json")

for id in $newest; do
  get "$artifacts/$id/zip" "$folder/artifact.zip"
  unzip -p "$folder/artifact.zip" | head --bytes 1100M >"$folder/$1"
  "$RUNNER_TEMP/rebut/bin/rebut" import "$folder/$1"
done
