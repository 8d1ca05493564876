// An unpadded NCHW 3x3 that slides a window of six floats along each row.
#include "lanes.h"

static float32x4_t add_row(float32x4_t sum, const float* in, long left, const float* taps) {
  const float32x4_t first = load_lanes(in, left);
#if LAST_LOAD_CROSSES_THE_END
  const float32x4_t second = left >= 6 ? vld1q_f32(in + 4) : load_lanes(in + 4, left > 4);
#else
  const float32x4_t second = load_lanes(in + 4, left > 4 ? left - 4 : 0);
#endif
  sum = vfmaq_n_f32(sum, first, taps[0]);
  sum = vfmaq_n_f32(sum, vextq_f32(first, second, 1), taps[1]);
  return vfmaq_n_f32(sum, vextq_f32(first, second, 2), taps[2]);
}

void sliding(const float* src, const float* weights, const float* bias, float* dst, long planes,
             long channels, long height, long width) {
  for (long plane = 0; plane < planes; ++plane) {
    const long c = plane % channels;
    for (long y = 0; y + 2 < height; ++y, dst += width - 2) {
      for (long x = 0; x + 2 < width; x += 4) {
        float32x4_t sum = vdupq_n_f32(bias ? bias[c] : 0);
        for (long u = 0; u < 3; ++u)
          sum = add_row(sum, src + (plane * height + y + u) * width + x, width - x, weights + c * 9 + u * 3);
        store_lanes(dst + x, sum, width - 2 - x);
      }
    }
  }
}
