// dst = f(gamma * (src - mean) / sqrt(variance + epsilon) + beta), in NHWC.
// Each work-item takes one channel of one pixel.
#include "activation_cl.h"  // ACTIVATE: the case's activation

kernel void my_batch_norm(global const float* src, global const float* mean, global const float* variance,
                          global const float* gamma, global const float* beta, global float* dst,
                          float epsilon, long channels) {
  const long channel = get_global_id(0);
  if (channel >= channels) return;  // The launch is rounded up to whole work-groups.
  const long at = get_global_id(1) * channels + channel;

  const float scale = gamma[channel] * rsqrt(variance[channel] + epsilon);
  const float result = (src[at] - mean[channel]) * scale + beta[channel];
  dst[at] = ACTIVATE(float, result);
}
