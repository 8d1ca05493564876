// The horizontal and vertical F(2, 3) output transforms, into NHWC.
#include "lanes.h"

void lines(const float* src, const float* bias, float* dst, long batches, long height, long width,
           long channels, int vertical) {
  const long across = vertical ? width : (width + 1) / 2;
  const long tiles = across * (vertical ? (height + 1) / 2 : height);
  for (long n = 0; n < batches; ++n) {
    for (long tile = 0; tile < tiles; ++tile) {
      const long y = tile / across * (vertical ? 2 : 1);
      const long x = tile % across * (vertical ? 1 : 2);
#if VERTICAL_EDGE_TESTED_ON_THE_WIDTH
      const int has_second = (!vertical || y + 1 < height) && x + 1 < width;
#else
      const int has_second = vertical ? y + 1 < height : x + 1 < width;
#endif
      float* out = dst + ((n * height + y) * width + x) * channels;
      for (long k = 0; k < channels; k += 4) {
        const long left = channels - k;
        float32x4_t z[4];
        for (int i = 0; i < 4; ++i)
          z[i] = load_lanes(src + ((n * 4 + i) * tiles + tile) * channels + k, left);
        const float32x4_t shared = bias ? load_lanes(bias + k, left) + z[1] : z[1];
        store_lanes(out + k, shared + (z[2] + z[0]), left);
        if (has_second)
          store_lanes(out + (vertical ? width : 1) * channels + k, shared - (z[2] + z[3]), left);
      }
    }
  }
}
