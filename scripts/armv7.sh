#!/usr/bin/env bash
# Checks every variant of the built-in kernels for Armv7, on an emulated Cortex-A7. Options go to `fuselab check`.
source "$(dirname "$0")/common.sh"

scripts/setup.sh --with armv7
operators='activation|elementwise|batch_norm|fold_batch_norm|depthwise|conv|fully_connected|winograd_output|yolo|add_mul_add'
exec build/fuselab check tests/every_variant.json --device neon:cortex-a7 --filter "^($operators)/" "$@"
