#!/usr/bin/env bash
# Compiles each source by itself, with warnings as errors and without generating code. This finds missing
# includes, which the usual build of a folder as one file hides. Run scripts/setup.sh first.
# Usage: scripts/compile-singly.sh [COMPILER [OPTION...]]. The default is GCC 14 or newer.
source "$(dirname "$0")/common.sh"

install_missing jq "${test_packages[@]}"
compiler=("$@")
if (($# == 0)) && (($(g++ -dumpversion | cut -d . -f 1) >= 14)); then
  compiler=(g++)
elif (($# == 0)); then
  gcc=$PWD/build-singly/gcc
  [[ -x $gcc/bin/g++ ]] || micromamba create --quiet --yes --prefix "$gcc" --channel conda-forge gxx=14 || {
    echo "${0##*/}: g++ is older than 14, and micromamba did not install that. Name a compiler instead." >&2
    exit 2
  }
  # It would otherwise look for the libraries' headers in a root of its own.
  compiler=("$gcc/bin/g++" --sysroot=/ -idirafter "/usr/include/$(g++ -print-multiarch)")
fi
"${compiler[@]}" --version | sed -n 1p

cmake -S . -B build-singly --log-level=WARNING -DCMAKE_UNITY_BUILD=OFF -DFUSELAB_TESTS=ON -DFUSELAB_WERROR=ON
# The commands are those of the usual compiler, whose warning options another may not know.
jq --raw-output --arg compiler "${compiler[*]@Q} -fsyntax-only -Wno-unknown-warning-option" \
  '.[].command | $compiler + sub("^[^ ]+"; "")' build-singly/compile_commands.json |
  xargs -d '\n' -n 1 -P "$(nproc)" bash -c
