#!/usr/bin/env bash
# Scores build/fuselab on the corpus of faulty and correct kernels. Options go to tests/corpus/score.py.
source "$(dirname "$0")/common.sh"

if [[ ! -x build/fuselab ]]; then
  echo "build/fuselab is missing: run scripts/setup.sh first" >&2
  exit 2
fi
exec python3 tests/corpus/score.py build/fuselab "$@"
