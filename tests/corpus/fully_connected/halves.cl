// Two work-groups each sum half of the terms. The one that finishes last adds the halves up.
kernel void clear(global int* arrived) { arrived[get_global_id(0)] = 0; }

kernel void halves(global const float* src, global const float* weights, global const float* bias,
                   global float* dst, global volatile float* parts, global int* arrived, long terms) {
  const int part = get_group_id(0);
  const long k = get_global_id(1);
  const long sample = get_global_id(2);
  const long output = sample * get_global_size(1) + k;
  float sum = part == 0 && bias ? bias[k] : 0.0f;
  for (long i = part; i < terms; i += 2) sum += src[sample * terms + i] * weights[k * terms + i];
#if PLAIN_ADDITION
  dst[output] = part == 0 ? sum : dst[output] + sum;
#else
  parts[2 * output + part] = sum;
  mem_fence(CLK_GLOBAL_MEM_FENCE);
#if LAST_GROUP_IS_TAKEN_TO_END_LAST
  if (part == 0) return;
#else
  if (atomic_inc(arrived + output) == 0) return;
#endif
  dst[output] = parts[2 * output] + parts[2 * output + 1];
#endif
}
