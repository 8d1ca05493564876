// A 3x3 depthwise convolution in NHWC, with any stride and padding. The weights are [3][3][channels].
// Each work-item takes one channel of one output pixel.
#include "activation_cl.h"  // ACTIVATE: the case's activation

kernel void my_depthwise(global const float* src, global const float* weights, global const float* bias,
                         global float* dst, long src_h, long src_w, long dst_h, long dst_w, long channels,
                         long stride_h, long stride_w, long pad_top, long pad_left) {
  const long channel = get_global_id(0);
  if (channel >= channels) return;  // The launch is rounded up to whole work-groups.
  const long pixel = get_global_id(1);
  const long top = pixel / dst_w % dst_h * stride_h - pad_top;
  const long left = pixel % dst_w * stride_w - pad_left;
  global const float* image = src + pixel / (dst_h * dst_w) * src_h * src_w * channels;

  float sum = bias ? bias[channel] : 0.0f;
  for (int tap = 0; tap < 9; ++tap) {
    const long y = top + tap / 3;
    const long x = left + tap % 3;
    if (y < 0 || y >= src_h || x < 0 || x >= src_w) continue;  // Padding adds nothing.
    sum += image[(y * src_w + x) * channels + channel] * weights[tap * channels + channel];
  }
  dst[pixel * channels + channel] = ACTIVATE(float, sum);
}
