#!/usr/bin/env bash
# Runs the tests on a build with ASan and UBSan. Run scripts/setup.sh first.
# Options go to CTest; with -R unit, only the unit tests run.
source "$(dirname "$0")/common.sh"

install_test_packages
build_in build-sanitize -DCMAKE_BUILD_TYPE=Debug -DFUSELAB_TESTS=ON -DFUSELAB_SANITIZE=ON
# A finding must not look like one of fuselab's own exit codes.
export ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1
ctest --test-dir build-sanitize --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
