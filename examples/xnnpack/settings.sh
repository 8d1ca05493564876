# shellcheck shell=bash
# This core has half arithmetic and dot products.
options+=(--device neon:neoverse-n1)
