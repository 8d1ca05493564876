// A YOLO layer in NHWC. Each box has `entries` values in a row: x, y, width, height, objectness and the
// classes. Width and height are copied, and the others get the activation.
// Each work-item takes one value.
#include "activation_cl.h"  // ACTIVATE: the case's activation

kernel void my_yolo(global const float* src, global float* dst, long entries) {
  const long entry = get_global_id(0);
  if (entry >= entries) return;  // The launch is rounded up to whole work-groups.
  const long at = get_global_id(1) * entries + entry;

  const float x = src[at];
  dst[at] = entry == 2 || entry == 3 ? x : ACTIVATE(float, x);
}
