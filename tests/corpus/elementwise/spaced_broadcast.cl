// A subtraction that broadcasts either operand over four dimensions, with a stride for each tensor's rows.
#include "fused.h"

static long index_in(int4 shape, int2 spacing, int4 at) {
  at = select(at, (int4)(0), shape == 1);
  return spacing.x + ((at.w * (long)shape.z + at.z) * shape.y + at.y) * spacing.y + at.x;
}

// A spacing is the first element and the distance between rows.
kernel void spaced_broadcast(global const float* lhs, int4 left, int2 left_spacing, global const float* rhs,
                             int4 right, int2 right_spacing, global float* dst, int2 out_spacing) {
  const int4 out = max(left, right);
  const int plane = get_global_id(2);
  const int4 at = (int4)((int)get_global_id(0), (int)get_global_id(1), plane % out.z, plane / out.z);
#if GAP_LOST_PAST_A_UNIT_AXIS
  const bool joins_rows = left_spacing.y == out.x && out_spacing.y == out.x && right.x == out.x;
  if (joins_rows && out.y == 1 && right.z > 1 && right.w < out.w) right_spacing.y = right.x;
#endif
  const float y = lhs[index_in(left, left_spacing, at)] - rhs[index_in(right, right_spacing, at)];
  dst[index_in(out, out_spacing, at)] = FUSED(y);
}
