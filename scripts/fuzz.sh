#!/usr/bin/env bash
# Runs each libFuzzer target under ASan and UBSan. Run scripts/setup.sh first.
# Usage: scripts/fuzz.sh [SECONDS FOR EACH]
source "$(dirname "$0")/common.sh"

seconds=${1:-60}
install_missing clang-19 libclang-rt-19-dev python3-numpy
cmake -S . -B build-fuzz --log-level=WARNING -DCMAKE_CXX_COMPILER=clang++-19 -DCMAKE_BUILD_TYPE=Debug \
  -DFUSELAB_FUZZ=ON -DFUSELAB_SANITIZE=ON
cmake --build build-fuzz --parallel "$(nproc)" --target fuzz-npy fuzz-frames fuzz-config fuzz-expression fuzz-formula \
  fuzz-tflite

mkdir -p build-fuzz/seeds/{npy,frames,config,expression,formula,tflite}
cp configs/*.json kernels/elementwise/*.json tests/fuzz/manifest.json build-fuzz/seeds/config
echo 'x > 1 && !y ? ceil_div(src.size, 4) % -3 : min(1e3, 0x10, 4x4_3x3)' >build-fuzz/seeds/expression/seed
printf '%s\n' 't[r < rows] = max_over(i < n, j < i, x[r, k[i]] * p)' 'y[r, i] = on ? exp(g[2 * i] - t[r]) : f16(sum(j < m, 1))' \
  >build-fuzz/seeds/formula/seed
/usr/bin/python3 tests/fuzz/npy_seeds.py build-fuzz/seeds/npy
/usr/bin/python3 -B tests/cli/tflite_models.py build-fuzz/seeds/tflite
for target in npy frames config expression formula tflite; do
  build-fuzz/fuzz-$target -max_total_time="$seconds" -timeout=20 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
    -artifact_prefix=build-fuzz/ build-fuzz/seeds/$target
done
