// A 3x3 depthwise convolution in NHWC, with any stride and padding. The weights are [3][3][channels].
// Each thread takes the output pixels from begin to end, four channels at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation
#include "storage_neon.h"     // load_floats, store_floats: four floats, or only `count` in a tail

// A pragma takes a constant, but not a macro.
constexpr int kUnroll = UNROLL;

extern "C" void my_depthwise(const float* src, const float* weights, const float* bias, float* dst,
                             int64_t src_h, int64_t src_w, int64_t dst_h, int64_t dst_w, int64_t channels,
                             int64_t stride_h, int64_t stride_w, int64_t pad_top, int64_t pad_left,
                             int64_t begin, int64_t end) {
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const int64_t top = pixel / dst_w % dst_h * stride_h - pad_top;
    const int64_t left = pixel % dst_w * stride_w - pad_left;
    const float* image = src + pixel / (dst_h * dst_w) * src_h * src_w * channels;

    for (int64_t channel = 0; channel < channels; channel += 4) {
      const int64_t count = channels - channel;
      float32x4_t sum = bias != nullptr ? load_floats(bias + channel, count) : vdupq_n_f32(0.0F);
#pragma GCC unroll kUnroll
      for (int tap = 0; tap < 9; ++tap) {
        const int64_t y = top + tap / 3;
        const int64_t x = left + tap % 3;
        if (y < 0 || y >= src_h || x < 0 || x >= src_w) continue;  // Padding adds nothing.
        sum = vfmaq_f32(sum, load_floats(image + (y * src_w + x) * channels + channel, count),
                        load_floats(weights + tap * channels + channel, count));
      }
      store_floats(dst + pixel * channels + channel, activate(sum), count);
    }
  }
}
