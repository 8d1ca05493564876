// dst = f(src). Each work-item takes VEC_SIZE elements.
#include "activation_cl.h"  // ACTIVATE: the case's activation
#include "vector_cl.h"      // floatv, VLOAD, VSTORE: vectors of VEC_SIZE floats

kernel void my_activation(global const float* src, global float* dst, long size) {
  const long first = get_global_id(0) * VEC_SIZE;
  if (first + VEC_SIZE <= size) {
    const floatv x = VLOAD(src + first);
    VSTORE(ACTIVATE(floatv, x), dst + first);
    return;
  }
  // The tail. Work-items past the end do nothing.
  for (long at = first; at < size; ++at) {
    const float x = src[at];
    dst[at] = ACTIVATE(float, x);
  }
}
