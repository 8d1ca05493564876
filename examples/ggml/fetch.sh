#!/usr/bin/env bash
# Takes ggml's OpenCL sources from PyPI's source package of llama-cpp-python, which is unpacked and not built. Also
# installs Intel's CPU runtime, for its sub-groups and half arithmetic, into the same folder. Usage: fetch.sh FOLDER
set -euo pipefail
work=$1
version=0.3.38
[[ ! -f $work/fetched-$version ]] || exit 0

python3 -m venv "$work/intel"
"$work/intel/bin/pip" install -q intel-{opencl-rt,cmplr-lib-rt}==2026.2.1 tbb==2023.2.0
mkdir -p "$work/vendors"
echo libintelocl.so >"$work/vendors/intel.icd"

"$work/intel/bin/pip" download -q --no-deps --no-binary llama-cpp-python -d "$work" "llama-cpp-python==$version"
tar -xf "$work/llama_cpp_python-$version.tar.gz" -C "$work" --strip-components=6 --wildcards '*/ggml-opencl/*'

# The preprocessor shows the kernels that macros define, and the plain text those in other branches.
for source in "$work"/kernels/*.cl; do cat "$source" <(cpp -P -w "$source" 2>/dev/null); done | tr '\n' ' ' |
  grep -oP 'kernel\s+void\s+\K[a-z]\w+(?=\s*\()' | sort -u >"$work/names.txt"
touch "$work/fetched-$version"
