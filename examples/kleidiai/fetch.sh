#!/usr/bin/env bash
# Takes KleidiAI's archive from Debian 13's arm64 package. Usage: fetch.sh FOLDER
set -euo pipefail
"$(dirname "$0")/../../scripts/fetch-arm64.sh" trixie "$1/package" libkleidiai-dev
ln -sf package/usr/lib/aarch64-linux-gnu/libkleidiai.a "$1/"
aarch64-linux-gnu-nm --quiet "$1/libkleidiai.a" | awk '$2 == "T" && $3 ~ /^kai_run_/ { print $3 }' >"$1/names.txt"
