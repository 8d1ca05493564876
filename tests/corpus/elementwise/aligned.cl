// An addition through vector pointers, with neither a tail nor a guard.
#include "fused.h"

kernel void aligned(global const float* lhs, global const float* rhs, global float* dst) {
  const size_t i = get_global_id(0);
  const float4 a = ((global const float4*)lhs)[i];
  const float4 b = ((global const float4*)rhs)[i];
#if ACTIVATION_BEFORE_THE_SUM
  ((global float4*)dst)[i] = FUSED(a) + FUSED(b);
#else
  ((global float4*)dst)[i] = FUSED(a + b);
#endif
}
