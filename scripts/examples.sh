#!/usr/bin/env bash
# Checks unmodified kernels of other libraries, and fails unless each gets the verdict that is expected of it.
# Usage: scripts/examples.sh [LIBRARY...] [-- OPTION OF fuselab check...]
# docs/examples.md describes a library's folder.
source "$(dirname "$0")/common.sh"

fuselab=${FUSELAB:-build/fuselab}

fail() {
  echo "examples.sh: $*" >&2
  exit 2
}

# Prints a line for each verdict that `fuselab check` accepts, but that the examples do not.
surprises() {
  local results=$1 known=$2 whole=$3
  jq -r --slurpfile known "$known" --argjson whole "$whole" '
    def names($id): .id | split("*") | map(gsub("(?<c>\\W)"; "\\\(.c)")) | join(".*") as $re | $id | test("^\($re)$");
    .results as $results | $known[0].known_failures as $entries |
    ($results[] | select(.status == "skipped") | "\(.id) was skipped: \(.fault.message)"),
    ($results[] | select(.status == "pass" and .checked.probes == 0) | "\(.id) had no probes"),
    ($results[] | select(.status == "pass") | .id as $id | select(any($entries[]; names($id))) | "\($id) should fail"),
    ($entries[] | select($whole and (any(names($results[].id); .) | not)) | "\(.id) names no result")' "$results"
}

check_library() (
  folder=examples/$1 work=$PWD/build/examples/$1 options=() whole=true
  ((${#user_options[@]} == 0)) || whole=false
  mkdir -p "$work"
  "$folder/fetch.sh" "$work" || fail "$folder/fetch.sh failed"
  # shellcheck source=/dev/null
  [[ ! -f $folder/settings.sh ]] || source "$folder/settings.sh"
  rm -f "$work/results.json"
  "$fuselab" check "$folder"/config*.json --known-failures "$folder/known_failures.json" -o "$work/results.json" \
    "${options[@]}" "${user_options[@]}" || exit
  found=$(surprises "$work/results.json" "$folder/known_failures.json" "$whole") || exit 2
  [[ -z $found ]] || { echo "$found" && exit 1; }
)

libraries=()
while (($# > 0)) && [[ $1 != -- ]]; do
  [[ -f examples/$1/fetch.sh ]] || fail "there is no examples/$1/fetch.sh"
  libraries+=("$1")
  shift
done
user_options=("${@:2}")
if ((${#libraries[@]} == 0)); then
  for script in examples/*/fetch.sh; do libraries+=("$(basename "${script%/*}")"); done
fi
command -v "$fuselab" >/dev/null || fail "there is no $fuselab; run scripts/setup.sh, or set FUSELAB"
install_missing jq

worst=0
for library in "${libraries[@]}"; do
  status=0
  check_library "$library" || status=$?
  if ((status == 0)); then echo "$library: every verdict is as expected"; else echo "$library: NOT AS EXPECTED"; fi
  worst=$((status > worst ? status : worst))
done
exit "$worst"
