// dst = f(lhs + rhs), for operands of one shape. Each work-item takes VEC_SIZE elements.
#include "activation_cl.h"  // ACTIVATE: the case's activation
#include "vector_cl.h"      // floatv, VLOAD, VSTORE: vectors of VEC_SIZE floats

kernel void my_elementwise(global const float* lhs, global const float* rhs, global float* dst, long size) {
  const long first = get_global_id(0) * VEC_SIZE;
  if (first + VEC_SIZE <= size) {
    const floatv sum = VLOAD(lhs + first) + VLOAD(rhs + first);
    VSTORE(ACTIVATE(floatv, sum), dst + first);
    return;
  }
  // The tail. Work-items past the end do nothing.
  for (long at = first; at < size; ++at) {
    const float sum = lhs[at] + rhs[at];
    dst[at] = ACTIVATE(float, sum);
  }
}
