// Describes a convolution's dst as the output of a matrix product, with a row for each pixel.
#pragma once

#include "../internal/gemm_output_cl.h"
#include "conv_shape.h"

// The launch's third dimension counts the convolution's groups.
static inline int channel_group(void) { return IF_GENERAL(get_group_id(2), 0); }

static inline int group_outputs(ConvShape shape) { return shape.out_channels / shape.groups; }

static inline OutputShape output_shape(ConvShape shape, bool channels_last, const global DATA_TYPE* residual,
                                       const global DATA_TYPE* slopes) {
  const OutputShape output = {output_pixels(shape),
                              shape.out_channels,
                              channels_last ? 1 : shape.dst_h * shape.dst_w,
                              (shape.groups - 1 - channel_group()) * group_outputs(shape),
                              residual,
                              slopes};
  return output;
}
