// Describes a convolution's dst as the output of a matrix product, with a row for each pixel.
#pragma once

#include "../internal/gemm_output_cl.h"
#include "conv_shape.h"

static inline OutputShape output_shape(ConvShape shape, bool channels_last) {
  const OutputShape output = {output_pixels(shape), shape.out_channels,
                              channels_last ? 1 : shape.dst_h * shape.dst_w};
  return output;
}
