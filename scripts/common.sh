# shellcheck shell=bash
# What the other scripts share. Sourcing it changes to the repository's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# shellcheck disable=SC2034
test_packages=(libgtest-dev libgmock-dev librapidcheck-dev libonnx-testdata
  libgemmlowp-dev python3-pytest python3-numpy python3-jsonschema python3-onnx python3-scipy python3-selenium
  python3-venv libbenchmark-tools chromium chromium-driver graphviz man-db openssh-client openssh-server)

# shellcheck disable=SC2034
peer_packages=(libxnnpack-dev libpthreadpool-dev libdnnl-dev)

install_missing() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here. Going on as if these were installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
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

# build_in FOLDER [CMAKE OPTION...]
build_in() {
  cmake -S . -B "$1" --log-level=WARNING "${@:2}"
  cmake --build "$1" --parallel "$(nproc)"
}
