// dst = f(src * transposed weights + bias). The weights are [outputs][inputs].
// Each work-item takes one output of one sample.
#include "activation_cl.h"  // ACTIVATE: the case's activation

kernel void my_fully_connected(global const float* src, global const float* weights, global const float* bias,
                               global float* dst, long inputs, long outputs) {
  const long output = get_global_id(0);
  if (output >= outputs) return;  // The launch is rounded up to whole work-groups.
  const long sample = get_global_id(1);

  float sum = bias ? bias[output] : 0.0f;
  for (long input = 0; input < inputs; ++input) {
    sum += src[sample * inputs + input] * weights[output * inputs + input];
  }
  dst[sample * outputs + output] = ACTIVATE(float, sum);
}
