// One output for each work-item, with a type for each tensor.
#include "floats_cl.h"

static float through_half(float x) {
  ushort bits;
  vstore_half(x, 0, (private half*)&bits);
  return vload_half(0, (private half*)&bits);
}

kernel void mixed(global const SRC_TYPE* src, global const WEIGHTS_TYPE* weights,
                  global const BIAS_TYPE* bias, global DST_TYPE* dst, long length) {
  const long k = get_global_id(0);
  const long sample = get_global_id(1);
  float sum = bias != 0 ? LOAD_FLOAT(BIAS_TYPE, bias + k) : 0.0f;
#if BIAS_ROUNDED_TO_HALF
  sum = through_half(sum);
#endif
  for (long i = 0; i < length; ++i) {
    float x = LOAD_FLOAT(SRC_TYPE, src + sample * length + i);
    float w = LOAD_FLOAT(WEIGHTS_TYPE, weights + k * length + i);
#if SRC_ROUNDED_TO_HALF
    x = through_half(x);
#elif WEIGHTS_ROUNDED_TO_HALF
    w = through_half(w);
#endif
    sum += x * w;
  }
#if RESULT_ROUNDED_TO_HALF
  sum = through_half(sum);
#endif
  STORE_FLOAT(DST_TYPE, dst + sample * get_global_size(0) + k, sum);
}
