#!/usr/bin/env bash
# Checks every shipped config but the one that needs 13 GiB. Options go to `fuselab check`; without any,
# it checks on the best OpenCL device and on two emulated CPUs.
source "$(dirname "$0")/common.sh"

(($# > 0)) || set -- --device opencl --device neon:cortex-a53 --device neon:neoverse-n1
configs=()
for config in configs/*.json; do
  [[ $config == configs/bandwidth.json ]] || configs+=("$config")
done
exec build/fuselab check "${configs[@]}" "$@"
