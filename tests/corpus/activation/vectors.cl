// Vectors with a scalar tail, in a loop over a grid of limited size.
#include "fused.h"

#define VECTOR JOIN(float, VEC_SIZE)
#define VLOAD JOIN(vload, VEC_SIZE)
#define VSTORE JOIN(vstore, VEC_SIZE)

static void whole_vector(global float* src, global float* dst) {
  const VECTOR y = FUSED(VLOAD(0, src));
#if INPUT_USED_AS_SCRATCH
  VSTORE(y, 0, src);
#endif
#if OLD_OUTPUT_TIMES_ZERO
  VSTORE(y + 0.0f * VLOAD(0, dst), 0, dst);
#elif ZERO_VECTORS_NOT_STORED
  if (any(y != 0.0f)) VSTORE(y, 0, dst);
#else
  VSTORE(y, 0, dst);
#endif
}

static void tail(global float* src, global float* dst, int count) {
#if TAIL_SKIPPED
  count = 0;
#elif TAIL_ONE_TOO_LONG
  dst[count] = 0.0f;
#elif TAIL_REWRITES_ITS_NEIGHBOUR
  // The value is unchanged, so guard bytes cannot show it.
  volatile global float* neighbour = dst + count;
  *neighbour = *neighbour;
#endif
  for (int i = 0; i < count; ++i) dst[i] = FUSED(src[i]);
}

kernel void vectors(global float* src, global float* dst, long size) {
  for (long at = get_global_id(0) * VEC_SIZE; at < size; at += get_global_size(0) * VEC_SIZE) {
    if (at + VEC_SIZE > size) {
      tail(src + at, dst + at, size - at);
    } else {
#if SOURCE_INDEX_IN_16_BITS
      whole_vector(src + (ushort)at, dst + at);
#else
      whole_vector(src + at, dst + at);
#endif
    }
#if GRID_CAPPED
    break;
#endif
  }
}
