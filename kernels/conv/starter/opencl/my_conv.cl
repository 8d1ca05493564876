// A direct convolution in NHWC with stride 1. The weights are [filters][kernel_h][kernel_w][channels].
// Each work-item takes one filter at one output pixel.
#include "activation_cl.h"  // ACTIVATE: the case's activation

kernel void my_conv(global const float* src, global const float* weights, global const float* bias,
                    global float* dst, long src_h, long src_w, long channels, long dst_h, long dst_w,
                    long filters, long kernel_h, long kernel_w, long pad_top, long pad_left) {
  const long filter = get_global_id(0);
  if (filter >= filters) return;  // The launch is rounded up to whole work-groups.
  const long pixel = get_global_id(1);
  const long sample = pixel / (dst_h * dst_w);

  float sum = bias ? bias[filter] : 0.0f;
  for (long tap = 0; tap < kernel_h * kernel_w; ++tap) {
    const long y = pixel / dst_w % dst_h - pad_top + tap / kernel_w;
    const long x = pixel % dst_w - pad_left + tap % kernel_w;
    if (y < 0 || y >= src_h || x < 0 || x >= src_w) continue;  // Padding adds nothing.
    global const float* values = src + ((sample * src_h + y) * src_w + x) * channels;
    global const float* factors = weights + (filter * kernel_h * kernel_w + tap) * channels;
    for (long channel = 0; channel < channels; ++channel) sum += values[channel] * factors[channel];
  }
  dst[pixel * filters + filter] = ACTIVATE(float, sum);
}
