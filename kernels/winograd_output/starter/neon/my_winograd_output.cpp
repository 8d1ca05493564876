// The output transform of a Winograd F(2x2, 3x3) convolution, in NHWC: each 4x4 tile Z of src becomes the
// 2x2 pixels f(At * Z * transposed At + bias). src is [samples][16][tiles][channels].
// Each thread takes the output pixels from begin to end, four channels at a time.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation
#include "storage_neon.h"     // load_floats, store_floats: four floats, or only `count` in a tail

constexpr float kAt[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
// A pragma takes a constant, but not a macro.
constexpr int kUnroll = UNROLL;

extern "C" void my_winograd_output(const float* src, const float* bias, float* dst, int64_t height,
                                   int64_t width, int64_t channels, int64_t tiles_x, int64_t tiles,
                                   int64_t begin, int64_t end) {
  for (int64_t pixel = begin; pixel < end; ++pixel) {
    const int64_t sample = pixel / (height * width);
    const int64_t y = pixel / width % height;
    const int64_t x = pixel % width;
    const float* tile = src + (sample * 16 * tiles + y / 2 * tiles_x + x / 2) * channels;

    for (int64_t channel = 0; channel < channels; channel += 4) {
      const int64_t count = channels - channel;
      float32x4_t sum = bias != nullptr ? load_floats(bias + channel, count) : vdupq_n_f32(0.0F);
#pragma GCC unroll kUnroll
      for (int point = 0; point < 16; ++point) {
        const float factor = kAt[y % 2][point / 4] * kAt[x % 2][point % 4];
        sum = vfmaq_n_f32(sum, load_floats(tile + point * tiles * channels + channel, count), factor);
      }
      store_floats(dst + pixel * channels + channel, activate(sum), count);
    }
  }
}
