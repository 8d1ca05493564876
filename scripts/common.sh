# shellcheck shell=bash
# What the other scripts share. Sourcing it changes to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libonnx-testdata
  libgemmlowp-dev python3-pytest python3-numpy python3-jsonschema python3-onnx python3-scipy python3-selenium
  python3-venv libbenchmark-tools graphviz man-db openssh-client openssh-server mksh toybox patchelf)

# Tests that need one of these skip without it. Ubuntu has Chromium only as a snap.
optional_test_packages=(chromium chromium-driver)

# shellcheck disable=SC2034
peer_packages=(libxnnpack-dev libpthreadpool-dev libdnnl-dev)

is_installed() {
  [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Going on as if these were installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    is_installed "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "There is no sudo here. As root, run: apt-get install ${missing[*]}" >&2
      return 1
    fi
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}"
  # One source that cannot be reached need not stop an install from the others.
  "${as_root[@]}" apt-get -qq update || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${missing[@]}"
}

# Installs each package that this system offers and allows, and goes on without the others.
install_optional() {
  local package
  for package in "$@"; do
    { [[ $(LC_ALL=C apt-cache policy "$package" 2>/dev/null) =~ Candidate:\ [0-9] ]] && install_missing "$package"; } ||
      echo "Going on without $package, which is optional and cannot be installed here." >&2
  done
}

install_test_packages() {
  install_missing "${test_packages[@]}"
  install_optional "${optional_test_packages[@]}"
}

# build_in FOLDER [CMAKE OPTION...]
build_in() {
  cmake -S . -B "$1" --log-level=WARNING "${@:2}"
  cmake --build "$1" --parallel "$(nproc)"
}
