// A whole NHWC convolution by F(4x4, 3x3): one tile of one output channel for each work-item.
#include "winograd.h"

#if COEFFICIENT_HAS_ONE_DIGIT
#define Q 0.04f
#else
#define Q (1.0f / 24)
#endif
#define S (1.0f / 6)

constant float filter_matrix[6 * 3] = {0.25f, 0,     0, -S, -S,     -S, -S, S, -S,
                                       Q,     S / 2, S, Q,  -S / 2, S,  0,  0, 1};
constant float input_matrix[6 * 6] = {4, 0,  -5, 0, 1, 0, 0, -4, -4, 1,  1, 0, 0, 4, -4, -1, 1, 0,
                                      0, -2, -1, 2, 1, 0, 0, 2,  -1, -2, 1, 0, 0, 4, 0,  -5, 0, 1};

kernel void transform_filters(global const float* weights, global float* filters) {
  const long c = get_global_id(0);
  const long channels = get_global_size(0);
  const long k = get_global_id(1);
  float taps[9], filter[36];
  for (int i = 0; i < 9; ++i) taps[i] = weights[(k * 9 + i) * channels + c];
  transform(filter_matrix, 6, 3, taps, filter);
  for (int i = 0; i < 36; ++i) filters[(k * channels + c) * 36 + i] = filter[i];
}

kernel void winograd(global const float* src, global const float* filters, global const float* bias,
                     global float* dst, int height, int width, int channels) {
  const long k = get_global_id(0);
  const int tiles_down = (height + 3) / 4;
  const int left = get_global_id(1) * 4;
  const int top = get_global_id(2) % tiles_down * 4;
  const long first_pixel = get_global_id(2) / tiles_down * height * width;
  float sum[36] = {0}, patch[36], spectrum[36], tile[16];
  for (int c = 0; c < channels; ++c) {
    for (int i = 0; i < 36; ++i) {
      const int y = top - 1 + i / 6;
      const int x = left - 1 + i % 6;
#if RIGHT_EDGE_WRAPS_TO_THE_NEXT_ROW
      const bool inside = y >= 0 && x >= 0 && y * width + x < height * width;
#else
      const bool inside = y >= 0 && x >= 0 && y < height && x < width;
#endif
      patch[i] = inside ? src[(first_pixel + y * width + x) * channels + c] : 0.0f;
    }
    transform(input_matrix, 6, 6, patch, spectrum);
    for (int i = 0; i < 36; ++i) sum[i] += spectrum[i] * filters[(k * channels + c) * 36 + i];
  }
  transform(output_matrix, 4, 6, sum, tile);
  for (int y = top; y < min(top + 4, height); ++y) {
    for (int x = left; x < min(left + 4, width); ++x)
      dst[(first_pixel + y * width + x) * get_global_size(0) + k] =
          tile[y % 4 * 4 + x % 4] + (bias ? bias[k] : 0);
  }
}
