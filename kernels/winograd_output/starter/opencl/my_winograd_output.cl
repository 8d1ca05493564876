// The output transform of a Winograd F(2x2, 3x3) convolution, in NHWC: each 4x4 tile Z of src becomes the
// 2x2 pixels f(At * Z * transposed At + bias). src is [samples][16][tiles][channels].
// Each work-item takes one channel of one tile.
#include "activation_cl.h"  // ACTIVATE: the case's activation

constant float kAt[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};

kernel void my_winograd_output(global const float* src, global const float* bias, global float* dst,
                               long height, long width, long channels, long tiles_x, long tiles) {
  const long channel = get_global_id(0);
  if (channel >= channels) return;  // The launch is rounded up to whole work-groups.
  const long tile = get_global_id(1);
  const long sample = get_global_id(2);

  for (int pixel = 0; pixel < 4; ++pixel) {
    const long y = tile / tiles_x * 2 + pixel / 2;
    const long x = tile % tiles_x * 2 + pixel % 2;
    if (y >= height || x >= width) continue;  // The last tiles may reach past the image.
    float sum = bias ? bias[channel] : 0.0f;
    for (int point = 0; point < 16; ++point) {
      const float factor = kAt[pixel / 2][point / 4] * kAt[pixel % 2][point % 4];
      sum += factor * src[((sample * 16 + point) * tiles + tile) * channels + channel];
    }
    dst[((sample * height + y) * width + x) * channels + channel] = ACTIVATE(float, sum);
  }
}
