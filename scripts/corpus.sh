#!/usr/bin/env bash
# Scores build/fuselab on the corpus of faulty and correct kernels. Options go to tests/corpus/score.py.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
if [[ ! -x $root/build/fuselab ]]; then
  echo "build/fuselab is missing: run scripts/setup.sh first" >&2
  exit 2
fi
exec python3 "$root/tests/corpus/score.py" "$root/build/fuselab" "$@"
