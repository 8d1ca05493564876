#!/usr/bin/env bash
# Installs what is missing, builds, and runs the tests. Options go to CTest, as in: -R unit
source "$(dirname "$0")/common.sh"

install_test_packages
scripts/setup.sh -DFUSELAB_TESTS=ON
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error "$@"
