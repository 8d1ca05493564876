// One row for each work-item, in float whatever the type.
#include "storage.h"

kernel void three_passes(global const DATA_TYPE* src, global DATA_TYPE* dst, long n) {
  src += get_global_id(0) * n;
  dst += get_global_id(0) * n;
#if MAXIMUM_STARTS_AT_THE_LOWEST_HALF
  float top = -65504.0f;
#elif MAXIMUM_STARTS_AT_MINUS_A_MILLION
  float top = -1e6f;
#else
  float top = -FLT_MAX;
#endif
  for (long i = 0; i < n; ++i) top = fmax(top, LOAD(src, i));
  float total = 0.0f;
  for (long i = 0; i < n; ++i) {
#if ONE_ELEMENT_DROPPED
    if (i == LOST) continue;
#endif
    total += exp(LOAD(src, i) - top);
  }
  for (long i = 0; i < n; ++i) {
#if STORE_ROUNDS_TO_ZERO
    vstore_half_rtz(exp(LOAD(src, i) - top) / total, i, dst);
#else
    STORE(dst, i, exp(LOAD(src, i) - top) / total);
#endif
  }
}
