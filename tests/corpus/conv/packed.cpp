// An unpadded NHWC convolution on weights packed into groups of four output channels.
#include "lanes.h"

extern "C" void pack(const float* weights, float* packed, long outputs, long terms) {
  for (long k = 0; k < (outputs + 3) / 4 * 4; ++k) {
    for (long i = 0; i < terms; ++i) {
#if PACKING_READS_WHOLE_GROUPS
      packed[(k / 4 * terms + i) * 4 + k % 4] = weights[k * terms + i];
#else
      packed[(k / 4 * terms + i) * 4 + k % 4] = k < outputs ? weights[k * terms + i] : 0;
#endif
    }
  }
}

extern "C" void convolve(const float* src, const float* packed, const float* bias, float* dst, long height,
                         long width, long channels, long out_height, long out_width, long outputs,
                         long kernel_h, long kernel_w, long stride_h, long stride_w, long begin, long end) {
#if POINTWISE_SHORTCUT_IGNORES_STRIDE
  if (kernel_h == 1 && kernel_w == 1) stride_h = stride_w = 1;
#endif
  for (long row = begin; row < end; ++row) {
    const long first_row = row / out_height * height + row % out_height * stride_h;
    for (long x = 0; x < out_width; ++x) {
      const float* weight = packed;
      for (long k = 0; k < outputs; k += 4) {
#if BIAS_LOADED_WHOLE
        float32x4_t sum = bias != nullptr ? vld1q_f32(bias + k) : vdupq_n_f32(0);
#else
        float32x4_t sum = bias != nullptr ? load_lanes(bias + k, outputs - k) : vdupq_n_f32(0);
#endif
        for (long u = 0; u < kernel_h; ++u) {
          const float* in = src + ((first_row + u) * width + x * stride_w) * channels;
          for (long i = 0; i < kernel_w * channels; ++i, weight += 4)
            sum = vaddq_f32(sum, vmulq_n_f32(vld1q_f32(weight), in[i]));
        }
        store_lanes(dst + (row * out_width + x) * outputs + k, sum, outputs - k);
      }
    }
  }
}
