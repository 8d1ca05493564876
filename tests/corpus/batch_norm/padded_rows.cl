// NHWC batch norm in f16 over rows padded to four channels, with ACL's argument lists.
#include "fused.h"

#define IMAGE(name)                                                                                       \
  global uchar *name, uint name##_stride_x, uint name##_step_x, uint name##_stride_y, uint name##_step_y, \
      uint name##_first
#define PIXEL(name) \
  (global half*)(name + name##_first + get_global_id(0) * name##_step_x + get_global_id(1) * name##_step_y)

static float4 kept(float4 x) {
#if INTERMEDIATES_IN_HALF
  ushort4 bits;
  vstore_half4(x, 0, (half*)&bits);
  x = vload_half4(0, (half*)&bits);
#endif
  return x;
}

kernel void padded_rows(IMAGE(src), IMAGE(dst), global const half* mean, global const half* variance,
                        global const half* gamma, global const half* beta, float epsilon) {
  const size_t c = get_global_id(0);
  const float4 centred = kept(vload_half4(0, PIXEL(src)) - vload_half4(c, mean));
  const float4 normal = kept(centred * rsqrt(vload_half4(c, variance) + epsilon));
  vstore_half4(FUSED(mad(normal, vload_half4(c, gamma), vload_half4(c, beta))), 0, PIXEL(dst));
}
