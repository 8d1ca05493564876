#!/usr/bin/env bash
# The checks that need more than the tests may: a Slurm cluster, adbd, clean Debian roots, and PyPI. Run it as root.
# Options go to pytest, as in: -k slurm
source "$(dirname "$0")/common.sh"

install_test_packages
install_missing git slurmctld slurmd slurm-client mmdebstrap debian-archive-keyring dpkg-dev file \
  iproute2 clang-19 libc++-19-dev libc++abi-19-dev
scripts/setup.sh --with armv7
[[ -d build/peers ]] || /usr/bin/python3 -m venv --system-site-packages build/peers
build/peers/bin/pip install -q 'kernel-tuner==1.5.*' check-jsonschema 'ziglang==0.14.*'
(($# > 0)) || /usr/bin/python3 -B tests/formulas/score.py build/fuselab
exec build/peers/bin/python -B -m pytest -q -p no:cacheprovider tests/cli/long_*.py "$@"
