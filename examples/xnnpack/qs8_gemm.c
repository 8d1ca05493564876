#include <stdint.h>

// Each block of 16 columns has their biases, their weights in groups of four terms, and their scales.
void pack(const int8_t* weights, const int32_t* bias, const float* scales, int32_t* packed, long columns,
          long terms, int zero_point, float src_scale, float dst_scale) {
  for (long column = 0, groups = (terms + 3) / 4; column < columns; ++column) {
    int32_t* lane = packed + column / 16 * 16 * (groups + 2) + column % 16;
    *lane = bias ? bias[column] : 0;
    for (long term = 0; term < 4 * groups; ++term) {
      const int8_t weight = term < terms ? weights[column * terms + term] : (int8_t)0;
      *lane -= zero_point * (((int8_t*)&lane[16 + term / 4 * 16])[term % 4] = weight);
    }
    *(float*)&lane[16 + groups * 16] = src_scale * scales[column] / dst_scale;
  }
}
