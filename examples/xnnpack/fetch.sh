#!/usr/bin/env bash
# Takes XNNPACK's archive of microkernels from Debian 13's arm64 package. Usage: fetch.sh FOLDER
set -euo pipefail
"$(dirname "$0")/../../scripts/fetch-arm64.sh" trixie "$1/package" libxnnpack-dev
ln -sf package/usr/lib/aarch64-linux-gnu/libmicrokernels-prod.a "$1/"
aarch64-linux-gnu-nm --quiet "$1/libmicrokernels-prod.a" |
  awk '$2 == "T" && /_ukernel/ && !/_get_[mn]r$/ { print $3 }' >"$1/names.txt"
