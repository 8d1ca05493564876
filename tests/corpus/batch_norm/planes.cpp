// NCHW batch norm, folded to a scale and a shift for each plane. Threads share out the planes.
#include <atomic>
#include <cmath>

#include "lanes.h"

// The plane whose parameters apply. A cursor that all threads advance is right for one thread only.
static long parameter_plane(long plane, long planes) {
#if THREADS_SHARE_A_CURSOR
  static std::atomic<long> cursor;
  plane = cursor++;
  if (plane == planes - 1) cursor = 0;
#endif
  return plane % planes;
}

extern "C" void planes(const float* src, const float* mean, const float* variance, const float* gamma,
                       const float* beta, float* dst, float epsilon, float low, float high, long area,
                       long channels, long planes, long begin, long end) {
#if EPSILON_FIXED
  epsilon = 0.001F;
#endif
  for (long plane = begin; plane < end; ++plane) {
#if CHANNEL_COUNTED_FROM_THE_SHARE
    const long c = (plane - begin) % channels;
#else
    const long c = parameter_plane(plane, planes) % channels;
#endif
#if EPSILON_AS_A_FLOOR
    const float deviation = std::sqrt(std::fmax(variance[c], epsilon));
#else
    const float deviation = std::sqrt(variance[c] + epsilon);
#endif
    const float scale = (gamma != nullptr ? gamma[c] : 1) / deviation;
#if SHIFT_LOST_WITHOUT_BETA
    const float shift = beta != nullptr ? beta[c] - mean[c] * scale : 0;
#else
    const float shift = (beta != nullptr ? beta[c] : 0) - mean[c] * scale;
#endif
    for (long i = plane * area, left = area; left > 0; i += 4, left -= 4) {
      const float32x4_t y = vfmaq_n_f32(vdupq_n_f32(shift), load_lanes(src + i, left), scale);
      store_lanes(dst + i, clamp_lanes(y, low, high), left);
    }
  }
}
