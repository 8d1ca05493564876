#!/usr/bin/env bash
# Installs what is missing on Debian or Ubuntu, and builds build/fuselab.
# Usage: scripts/setup.sh [--with TARGET[,TARGET...]] [OPTION OF CMAKE...]
# A target is armv7, sme or sme2, and gets the tools that only its kernels need.
source "$(dirname "$0")/common.sh"

fail() {
  echo "setup.sh: $*" >&2
  exit 2
}

# No distribution's QEMU has SME2 yet. fuselab prefers one that lies beside it.
install_recent_qemu() {
  [[ -x build/qemu/bin/qemu-execve-aarch64 ]] ||
    micromamba create --quiet --yes --prefix "$PWD/build/qemu" --channel conda-forge 'qemu-execve-aarch64>=10.2' ||
    fail "micromamba did not install QEMU 10.2, which SME2 needs. Put one on PATH as qemu-aarch64 instead."
  ln -sf qemu/bin/qemu-execve-aarch64 build/qemu-aarch64
}

targets=() options=()
while (($# > 0)); do
  if [[ $1 == --with ]]; then
    [[ -n ${2:-} ]] || fail "--with needs armv7, sme or sme2"
    IFS=, read -r -a named <<<"$2"
    targets+=("${named[@]}")
    shift
  else
    options+=("$1")
  fi
  shift
done

packages=(cmake make g++ pkg-config nlohmann-json3-dev libcli11-dev libfmt-dev libxxhash-dev libboost-dev
  libbenchmark-dev libeigen3-dev libjs-chart.js libonnx-dev libprotobuf-dev libflatbuffers-dev flatbuffers-compiler
  zlib1g-dev opencl-headers ocl-icd-opencl-dev pocl-opencl-icd qemu-user)
[[ $(uname -m) == aarch64 ]] || packages+=(g++-aarch64-linux-gnu)
for target in "${targets[@]}"; do
  case $target in
    armv7) [[ $(uname -m) == armv[78]l ]] || packages+=(g++-arm-linux-gnueabihf) ;;
    sme | sme2) packages+=(clang-19) ;;
    *) fail "--with takes armv7, sme and sme2, and not '$target'" ;;
  esac
done
install_missing "${packages[@]}"
[[ " ${targets[*]} " != *" sme2 "* ]] || install_recent_qemu
# Only --sanitize needs it, and Debian 13 has none.
install_optional oclgrind
build_in build "${options[@]}"
