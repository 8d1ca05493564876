// The 4x4_3x3 output transform as two matrix products, into either layout.
#include "fused.h"
#include "winograd.h"

kernel void tiles(global const float* src, global const float* bias, global float* dst, int height, int width,
                  int nchw) {
  const long k = get_global_id(0);
  const long channels = get_global_size(0);
  const long tile = get_global_id(1);
  const long n = get_global_id(2);
  float z[36], y[16];
  for (int i = 0; i < 36; ++i) z[i] = src[((n * 36 + i) * get_global_size(1) + tile) * channels + k];
  transform(output_matrix, 4, 6, z, y);
#if TILES_ACROSS_COUNTED_FROM_THE_HEIGHT
  const int across = (height + 3) / 4;
#else
  const int across = (width + 3) / 4;
#endif
  for (int i = 0; i < 16; ++i) {
    const long row = tile / across * 4 + i / 4;
    const long column = tile % across * 4 + i % 4;
#if PARTIAL_ROWS_WRITTEN
    if (column >= width) continue;
#else
    if (column >= width || row >= height) continue;
#endif
    const long pixel = row * width + column;
    const long at = nchw ? k * height * width + pixel : pixel * channels + k;
#if BIAS_AFTER_THE_ACTIVATION
    dst[n * height * width * channels + at] = FUSED(y[i]) + (bias ? bias[k] : 0.0f);
#else
    dst[n * height * width * channels + at] = FUSED(y[i] + (bias ? bias[k] : 0.0f));
#endif
  }
}
