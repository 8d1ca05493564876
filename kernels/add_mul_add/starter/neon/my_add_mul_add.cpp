// sum = lhs + rhs and dst = f(sum * mul + add), where mul and add have one value for each channel.
// sum is null where the case does not ask for it.
// Each thread takes the pixels from begin to end, four channels at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation
#include "storage_neon.h"     // load_floats, store_floats: four floats, or only `count` in a tail

// A pragma takes a constant, but not a macro.
constexpr int kUnroll = UNROLL;

extern "C" void my_add_mul_add(const float* lhs, const float* rhs, const float* mul, const float* add,
                               float* dst, float* sum, int64_t channels, int64_t begin, int64_t end) {
  for (int64_t pixel = begin; pixel < end; ++pixel) {
#pragma GCC unroll kUnroll
    for (int64_t channel = 0; channel < channels; channel += 4) {
      const int64_t count = channels - channel;
      const int64_t at = pixel * channels + channel;
      const float32x4_t total = vaddq_f32(load_floats(lhs + at, count), load_floats(rhs + at, count));
      if (sum != nullptr) store_floats(sum + at, total, count);
      const float32x4_t result =
          vfmaq_f32(load_floats(add + channel, count), total, load_floats(mul + channel, count));
      store_floats(dst + at, activate(result), count);
    }
  }
}
