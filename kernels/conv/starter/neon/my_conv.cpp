// A direct convolution in NHWC with stride 1. The weights are [filters][kernel_h][kernel_w][channels].
// Each thread takes the output pixels from begin to end, and sums four input channels at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation

// A pragma takes a constant, but not a macro.
constexpr int kUnroll = UNROLL;

extern "C" void my_conv(const float* src, const float* weights, const float* bias, float* dst, int64_t src_h,
                        int64_t src_w, int64_t channels, int64_t dst_h, int64_t dst_w, int64_t filters,
                        int64_t kernel_h, int64_t kernel_w, int64_t pad_top, int64_t pad_left, int64_t begin,
                        int64_t end) {
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const int64_t sample = pixel / (dst_h * dst_w);
    for (int64_t filter = 0; filter < filters; ++filter) {
      float32x4_t sums = vdupq_n_f32(0.0F);
      float rest = bias != nullptr ? bias[filter] : 0.0F;
      for (int64_t tap = 0; tap < kernel_h * kernel_w; ++tap) {
        const int64_t y = pixel / dst_w % dst_h - pad_top + tap / kernel_w;
        const int64_t x = pixel % dst_w - pad_left + tap % kernel_w;
        if (y < 0 || y >= src_h || x < 0 || x >= src_w) continue;  // Padding adds nothing.
        const float* values = src + ((sample * src_h + y) * src_w + x) * channels;
        const float* factors = weights + (filter * kernel_h * kernel_w + tap) * channels;

        int64_t channel = 0;
#pragma GCC unroll kUnroll
        for (; channel + 4 <= channels; channel += 4) {
          sums = vfmaq_f32(sums, vld1q_f32(values + channel), vld1q_f32(factors + channel));
        }
        // The tail, one channel at a time.
        for (; channel < channels; ++channel) rest += values[channel] * factors[channel];
      }
      vst1q_lane_f32(dst + pixel * filters + filter, activate(vdupq_n_f32(vaddvq_f32(sums) + rest)), 0);
    }
  }
}
