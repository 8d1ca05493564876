#!/usr/bin/env bash
# Takes the OpenCL sources of the Arm Compute Library from Debian's arm64 packages. Usage: fetch.sh FOLDER
set -euo pipefail
work=$1

# extract RELEASE DEBIAN PACKAGE LIBRARY FILE=TEXT...
# The library holds each OpenCL program, with its includes expanded, as one string. TEXT is what tells it from the others.
extract() {
  local folder=$work/$1 program
  "$(dirname "$0")/../../scripts/fetch-arm64.sh" "$2" "$folder" "$3"
  for program in "${@:5}"; do
    LC_ALL=C grep -azF -m1 "${program#*=}" "$folder/usr/lib/aarch64-linux-gnu/$4" | tr -d '\0' >"$folder/${program%%=*}"
  done
}

extract 20.08 bookworm libarm-compute20 libarm_compute_core.so.20 \
  'activation_layer.cl=void activation_layer(' \
  'batchnormalization_layer.cl=void batchnormalization_layer_nhwc(' \
  'depthwise_convolution.cl=void dwc_MxN_native_fp_nhwc(' \
  'depthwise_convolution_quantized.cl=void dwc_MxN_native_quantized8_nhwc(' \
  'yolo_layer.cl=void yolo_layer_nchw('
extract 24.11 trixie libarm-compute43 libarm_compute.so.43 \
  'activation_layer.cl=void activation_layer(' \
  'batchnormalization_layer.cl=void batchnormalization_layer_nhwc(' \
  'dwc_native_fp_nhwc.cl=void dwc_native_fp_nhwc(' \
  'elementwise_operation.cl=defined(SRC1_IN_PLACE)' \
  'winograd_output_transform.cl=void winograd_output_transform_4x4_3x3_nhwc('
