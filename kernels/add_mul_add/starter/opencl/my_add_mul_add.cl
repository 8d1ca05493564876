// sum = lhs + rhs and dst = f(sum * mul + add), where mul and add have one value for each channel.
// sum is null where the case does not ask for it.
// Each work-item takes one channel of one pixel.
#include "activation_cl.h"  // ACTIVATE: the case's activation

kernel void my_add_mul_add(global const float* lhs, global const float* rhs, global const float* mul,
                           global const float* add, global float* dst, global float* sum, long channels) {
  const long channel = get_global_id(0);
  if (channel >= channels) return;  // The launch is rounded up to whole work-groups.
  const long at = get_global_id(1) * channels + channel;

  const float total = lhs[at] + rhs[at];
  if (sum) sum[at] = total;
  const float result = total * mul[channel] + add[channel];
  dst[at] = ACTIVATE(float, result);
}
