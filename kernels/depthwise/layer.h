// Every depthwise kernel starts with these arguments, in OpenCL C and C++ alike.
// base/layer.json passes them, and defines QUANTIZED as 1 for the 8-bit types.
#pragma once

#ifdef __cplusplus
#define TENSOR(type) type*
#define EXTENT int64_t
#else
#define TENSOR(type) global type* restrict
#define EXTENT int
#endif

#if QUANTIZED
#define BIAS_TYPE int
// Per-channel weights are int8 even beside a uint8 input. With the top bit flipped, they are uint8 with
// a zero point of 128, so that kernels can read all weights as DATA_TYPE.
#define WEIGHTS_FLIP (per_channel && (DATA_TYPE)(-1) > 0 ? 128 : 0)
#define QUANTIZATION_PARAMETERS                                                                   \
  , TENSOR(const int) multipliers, TENSOR(const int) shifts, int per_channel, int src_zero_point, \
      int weights_zero_point, int dst_zero_point, int out_min, int out_max
#define QUANTIZATION_ARGUMENTS                                                                          \
  multipliers, shifts, WEIGHTS_FLIP, src_zero_point, weights_zero_point + WEIGHTS_FLIP, dst_zero_point, \
      out_min, out_max
// This is the stored value of a real 0.
#define PADDING_OF(layer) ((layer).src_zero_point)
#else
#define BIAS_TYPE DATA_TYPE
#define QUANTIZATION_PARAMETERS
#define QUANTIZATION_ARGUMENTS
#define PADDING_OF(layer) 0
#endif

// NOLINTNEXTLINE(modernize-use-using): OpenCL C has no other form.
typedef struct {
  TENSOR(const DATA_TYPE) src;
  TENSOR(const DATA_TYPE) weights;
  // The bias is null if there is none.
  TENSOR(const BIAS_TYPE) bias;
  TENSOR(DATA_TYPE) dst;
  EXTENT batch, src_h, src_w, src_c, dst_h, dst_w, dst_c;
  EXTENT kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, pad_top, pad_left;
#if QUANTIZED
  TENSOR(const int) multipliers;
  TENSOR(const int) shifts;
  int weights_flip, src_zero_point, weights_zero_point, dst_zero_point, out_min, out_max;
#endif
} Layer;

#define LAYER_PARAMETERS                                                                                \
  TENSOR(const DATA_TYPE)                                                                               \
  src, TENSOR(const DATA_TYPE) weights, TENSOR(const BIAS_TYPE) bias, TENSOR(DATA_TYPE) dst, int batch, \
      int src_h, int src_w, int src_c, int dst_h, int dst_w, int dst_c, int kernel_h, int kernel_w,     \
      int stride_h, int stride_w, int dilation_h, int dilation_w, int pad_top,                          \
      int pad_left QUANTIZATION_PARAMETERS
#define LAYER_ARGUMENTS                                                                                   \
  src, weights, bias, dst, batch, src_h, src_w, src_c, dst_h, dst_w, dst_c, kernel_h, kernel_w, stride_h, \
      stride_w, dilation_h, dilation_w, pad_top, pad_left, QUANTIZATION_ARGUMENTS

// Counts the inputs that a filter of FILTER_SIDE taps reads for that many neighbouring outputs.
#define PATCH_EXTENT(outputs) (((outputs) - 1) * STRIDE + FILTER_SIDE)
#define FILTER_TAPS (FILTER_SIDE * FILTER_SIDE)
