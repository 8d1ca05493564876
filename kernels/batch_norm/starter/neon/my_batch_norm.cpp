// dst = f(gamma * (src - mean) / sqrt(variance + epsilon) + beta), in NHWC.
// Each thread takes the pixels from begin to end. BLOCK_PIXELS of them share each square root and division.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation
#include "storage_neon.h"     // load_floats, store_floats: four floats, or only `count` in a tail

extern "C" void my_batch_norm(const float* src, const float* mean, const float* variance, const float* gamma,
                              const float* beta, float* dst, float epsilon, int64_t channels, int64_t begin,
                              int64_t end) {
  for (int64_t block = begin; block < end; block += BLOCK_PIXELS) {
    for (int64_t channel = 0; channel < channels; channel += 4) {
      const int64_t count = channels - channel;
      const float32x4_t deviation = vsqrtq_f32(load_floats(variance + channel, count) + epsilon);
      const float32x4_t scale = vdivq_f32(load_floats(gamma + channel, count), deviation);
      const float32x4_t center = load_floats(mean + channel, count);
      const float32x4_t shift = load_floats(beta + channel, count);

      for (int64_t pixel = block; pixel < block + BLOCK_PIXELS && pixel < end; ++pixel) {
        const int64_t at = pixel * channels + channel;
        const float32x4_t centered = vsubq_f32(load_floats(src + at, count), center);
        store_floats(dst + at, activate(vfmaq_f32(shift, centered, scale)), count);
      }
    }
  }
}
