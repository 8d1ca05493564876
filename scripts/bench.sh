#!/usr/bin/env bash
# Runs a benchmark of scripts/bench, with Kernel Tuner installed from PyPI beside it.
# Usage: scripts/bench.sh NAME [ARGUMENT...], as in: scripts/bench.sh tuning throughput
started_in=$PWD
source "$(dirname "$0")/common.sh"

name=${1:?give the name of a file in scripts/bench, without .py}
packages=('kernel-tuner==1.5.*' pyopencl)
[[ $name != models && $name != gpu ]] || packages+=(torch torchvision onnx onnxruntime)
[[ $name != shipped_models ]] || packages+=(ai-edge-litert onnx onnxruntime huggingface_hub)
install_missing python3-venv python3-selenium "${peer_packages[@]}"
install_optional "${optional_test_packages[@]}"
[[ $name != neon ]] || install_missing llvm-16
scripts/setup.sh
[[ -d build/bench ]] || /usr/bin/python3 -m venv --system-site-packages build/bench
build/bench/bin/pip install -q "${packages[@]}"
root=$PWD
cd "$started_in"
exec "$root/build/bench/bin/python" -B "$root/scripts/bench/$name.py" "${@:2}"
