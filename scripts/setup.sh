#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu, and builds build/fuselab. Options go to CMake.
source "$(dirname "$0")/common.sh"

packages=(cmake make g++ pkg-config nlohmann-json3-dev libcli11-dev libfmt-dev libxxhash-dev libboost-dev
  libbenchmark-dev libeigen3-dev libjs-chart.js libonnx-dev libprotobuf-dev zlib1g-dev opencl-headers ocl-icd-opencl-dev pocl-opencl-icd qemu-user)
[[ $(uname -m) == aarch64 ]] || packages+=(g++-aarch64-linux-gnu)
install_missing "${packages[@]}"
# Only --sanitize needs it, and Debian 13 has none.
install_optional oclgrind
build_in build "$@"
