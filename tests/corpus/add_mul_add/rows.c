// Four channels at a time, with a fused multiply-add.
#include "lanes.h"

void rows(const float* lhs, const float* rhs, const float* mul, const float* add, float* dst, float* sum,
          float low, float high, long channels, long size) {
  for (long row = 0; row < size; row += channels) {
    for (long c = 0; c < channels; c += 4) {
      const long i = row + c;
      const long left = channels - c;
      float32x4_t total = load_lanes(lhs + i, left) + load_lanes(rhs + i, left);
#if TAIL_TAKES_THE_FIRST_COEFFICIENTS
      const long k = left < 4 ? 0 : c;
#else
      const long k = c;
#endif
      const float32x4_t y = vfmaq_f32(load_lanes(add + k, left), total, load_lanes(mul + k, left));
      store_lanes(dst + i, clamp_lanes(y, low, high), left);
#if SUM_IS_ACTIVATED
      total = clamp_lanes(total, low, high);
#elif SUM_TAKEN_AFTER_THE_STORE
      total = load_lanes(lhs + i, left) + load_lanes(rhs + i, left);
#endif
      if (sum) store_lanes(sum + i, total, left);
    }
  }
}
