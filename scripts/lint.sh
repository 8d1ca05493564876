#!/usr/bin/env bash
# Runs the formatter and the linters on all code, with warnings as errors.
# Usage: scripts/lint.sh [PART...], where a part is format, scripts, host, peers or kernels.
# The LLVM tools are of one version, since verdicts differ between them; Debian 12 and 13 both have it.
source "$(dirname "$0")/common.sh"

files() { git ls-files --cached --others --exclude-standard -z -- "$@"; }

lint_format() {
  files '*.cpp' '*.h' '*.c' '*.cl' | xargs -0 clang-format-19 --dry-run --Werror
}

lint_scripts() {
  files '*.sh' '*.bash' .ci/run | xargs -0 shellcheck --external-sources
  local tools=build/python-linters/bin
  [[ -x $tools/mypy ]] || { /usr/bin/python3 -m venv "${tools%/*}" && $tools/pip install -q 'ruff==0.6.*' 'mypy==1.11.*'; }
  $tools/ruff check --no-cache --quiet .
  $tools/ruff format --no-cache --quiet --diff .
  # The peers are not installed here, so their types are unknown.
  $tools/mypy --strict --ignore-missing-imports --no-error-summary --cache-dir build/mypy scripts/bench examples
}

# Quiet unless it fails, since clang-tidy also counts the warnings that it leaves out.
tidy() {
  local output
  output=$(clang-tidy-19 --quiet "$@" 2>&1) || {
    printf '%s\n%s\n' "clang-tidy-19 $*" "$output"
    return 1
  }
}

# Most of clang-tidy's time goes into the libraries' headers, so a folder's sources are linted as one
# file. With this name, the static analyzer follows the includes too.
lint_host() {
  local source unit
  rm -rf build/lint
  while IFS= read -r -d '' source; do
    unit=build/lint/${source%/*}
    [[ $source != tests/fuzz/* ]] || unit=build/lint/$source
    mkdir -p "$unit"
    echo "#include \"$source\"  // NOLINT(bugprone-suspicious-include)" >>"$unit/UnifiedSource.cpp"
  done < <(files 'harness/*.cpp' 'reference/*.cpp' 'tests/unit/*.cpp' 'tests/bench/*.cpp' 'tests/fuzz/*.cpp' \
    'tests/mesa/*.cpp' 'tests/mock_driver/*.cpp')
  find build/lint -name UnifiedSource.cpp -print0 | xargs -0 -n 1 -P "$(nproc)" bash -c 'tidy_host "$@"' tidy
}

tidy_host() {
  tidy --config-file=.clang-tidy "$1" -- -std=c++20 -Wall -Wextra -I"$PWD" -isystem /usr/include/gemmlowp -isystem /usr/include/eigen3 \
    -isystem build/harness/model/import/generated -DFLATBUFFERS_LOCALE_INDEPENDENT=0 \
    -DFUSELAB_VERSION='"0"' -DFUSELAB_AARCH64_ROOT='"/aarch64"' -DFUSELAB_ARMV7_ROOT='"/armv7"' -DONNX_TEST_DATA='""' -DONNX_NAMESPACE=onnx -DONNX_ML=1
}

lint_peers() {
  local peer headers=build/peer-headers
  scripts/fetch-arm64.sh trixie $headers libarm-compute-dev libxnnpack-dev libkleidiai-dev libcpuinfo-dev libpthreadpool-dev
  tidy scripts/bench/cpu_peers.cpp -- -std=c++20 -Wall -Wextra &
  for peer in scripts/bench/*_peer.cpp; do
    tidy "$peer" -- -std=c++17 -Wall -Wextra --target=aarch64-linux-gnu -I. \
      -isystem $headers/usr/include -isystem $headers/usr/include/aarch64-linux-gnu
  done
  wait $!
}

# Takes a line of `fuselab check --dry-run --macros`: an id, a source and its macros.
tidy_kernel() {
  local fields language=(--target=aarch64-linux-gnu -march=armv8.2-a+fp16+dotprod+i8mm+sve2)
  IFS=$'\t' read -r -a fields <<<"$1"
  case ${fields[1]} in
    # Clang's extensions, such as variadic macros, are errors to some drivers.
    *.cl) language=(--target=spir64 -x cl -cl-std=CL2.0 -D__OPENCL_VERSION__=200 -pedantic-errors) ;;
    *.cpp) language+=(-std=gnu++20) ;;
    *.S) return ;;
  esac
  tidy --config-file=kernels/.clang-tidy "${fields[1]}" -- "${language[@]}" -Wall -Wno-unused-function \
    -Wno-bitwise-instead-of-logical -Ikernels/common -Itests/corpus/include "${fields[@]:2}"
}

# A kernel compiles only with its macros, so each is linted as fuselab builds it, once for each type.
lint_kernels() {
  {
    build/fuselab check configs/*.json tests/every_variant.json --dry-run --macros
    local starter
    for starter in kernels/*/starter/*/config.json; do build/fuselab check "$starter" --dry-run --macros; done
    scripts/corpus.sh --macros
  } >build/kernel-builds.txt
  awk -F '\t' 'NF > 1 { match($0, /-DDATA_TYPE=[a-z]/); if (!seen[$2 substr($0, RSTART, RLENGTH)]++) print }' \
    build/kernel-builds.txt | xargs -d '\n' -n 1 -P "$(nproc)" bash -c 'tidy_kernel "$@"' tidy
}

export -f tidy tidy_host tidy_kernel
install_missing git clang-format-19 clang-tidy-19 shellcheck "${test_packages[@]}" "${peer_packages[@]}"
parts=("$@")
((${#parts[@]} > 0)) || parts=(format scripts host peers kernels)
scripts/setup.sh
for part in "${parts[@]}"; do
  echo "Linting: $part"
  "lint_$part"
done
