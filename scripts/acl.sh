#!/usr/bin/env bash
# Runs unmodified OpenCL kernels of the Arm Compute Library 20.08 through the gate, and checks its verdicts.
# Usage: scripts/acl.sh [FUSELAB [OPTIONS OF fuselab check...]]
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
fuselab=${1:-$root/build/fuselab}
check_options=("${@:2}")
work=$root/build/acl
library=$work/package/usr/lib/aarch64-linux-gnu/libarm_compute_core.so.20
results=$work/results.json
unmet=0

fail() {
  echo "acl.sh: $*" >&2
  exit 2
}

# The library holds each OpenCL program, with its includes expanded, as one NUL-terminated string.
extract_source() {
  local entry=$1 source=$2
  LC_ALL=C grep -azF -m1 "__kernel void $entry(" "$library" | tr -d '\0' >"$work/$source" ||
    fail "$library holds no kernel named $entry"
}

# Some result's id must match the pattern, and the jq condition must hold for every one that does.
expect() {
  local claim=$1 pattern=$2 condition=$3
  if jq -e --arg pattern "$pattern" \
    "[.results[] | select(.id | test(\$pattern))] | length > 0 and all($condition)" "$results" >/dev/null; then
    echo "ok      $claim"
  else
    echo "NOT OK  $claim"
    unmet=1
  fi
}

command -v "$fuselab" >/dev/null || fail "$fuselab is not a program; build it, or give its path as the first argument"
command -v jq >/dev/null || fail "needs jq (apt-get install jq)"

"$root/scripts/fetch-arm64.sh" bookworm "$work/package" libarm-compute20
cp "$root"/tests/acl/*.json "$work"
for manifest in $(jq -r '.kernels[]' "$work/config.json"); do
  extract_source "$(jq -r .entry "$work/$manifest")" "$(jq -r .source "$work/$manifest")"
done

# Softplus is meant to fail, so the exit status 1 is no error here.
rm -f "$results"
status=0
"$fuselab" check "$work/config.json" -o "$results" "${check_options[@]}" || status=$?
[[ $status -le 1 && -f $results ]] || fail "fuselab check did not finish its work (exit status $status)"

echo
passes='.status == "pass" and .checked.probes > 0'
overflows='.fault.kind == "mismatch" and (.fault.element | .actual == "inf" and (.expected | type) == "number")'
expect "activation_layer passes for relu" /relu/acl_activation_layer/ "$passes"
expect "activation_layer passes for logistic" /logistic/acl_activation_layer/ "$passes"
expect "activation_layer's softplus overflow is found" /srelu/acl_activation_layer/ "$overflows"
expect "batchnormalization_layer_nhwc passes" /acl_batchnormalization_layer_nhwc/ "$passes"
expect "dwc_MxN_native_fp_nhwc passes" /acl_dwc_MxN_native_fp_nhwc/ "$passes"
exit "$unmet"
