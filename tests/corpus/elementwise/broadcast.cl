// A subtraction that broadcasts either operand over four dimensions.
#include "fused.h"

static long size_of(int4 shape) { return (long)shape.x * shape.y * shape.z * shape.w; }

static long index_in(int4 shape, int4 at) {
  at = select(at, (int4)(0), shape == 1);
  return ((at.w * (long)shape.z + at.z) * shape.y + at.y) * shape.x + at.x;
}

kernel void broadcast(global const float* lhs, int l0, int l1, int l2, int l3, global const float* rhs,
                      int r0, int r1, int r2, int r3, global float* dst) {
  const int4 left = (int4)(l0, l1, l2, l3);
  const int4 right = (int4)(r0, r1, r2, r3);
  const int4 out = max(left, right);
  const int plane = get_global_id(2);
  const int4 at = (int4)((int)get_global_id(0), (int)get_global_id(1), plane % out.z, plane / out.z);
  const long i = index_in(out, at);
  long right_index = index_in(right, at);
#if TWO_SIDED_WRITES_NOTHING
  if (any(left != out) && any(right != out)) return;
#elif LONG_ROWS_CAPPED
  if (any(left != right) && at.x >= 4096) return;
#elif SPLIT_AXES_MERGED
  if (all((right == 1) == (int4)(-1, 0, -1, 0)) && all(left > 1)) right_index = at.y;
#elif RHS_REPEATED_WHOLE
  right_index = i % size_of(right);
#elif EQUAL_SIZES_TAKEN_FOR_EQUAL_SHAPES
  if (size_of(left) == size_of(right)) right_index = index_in(left, at);
#endif
  float y = lhs[index_in(left, at)] - rhs[right_index];
#if OPERANDS_NOT_SWAPPED_BACK
  if (size_of(left) < size_of(right)) y = -y;
#endif
#if ACTIVATION_LOST_ON_BROADCAST
  dst[i] = all(left == right) ? FUSED(y) : y;
#elif ACTIVATION_LOST_ON_SCALAR
  dst[i] = size_of(right) == 1 && size_of(left) > 1 ? y : FUSED(y);
#else
  dst[i] = FUSED(y);
#endif
}
