// A YOLO layer in NHWC. Each box has `entries` values in a row: x, y, width, height, objectness and the
// classes. Width and height are copied, and the others get the activation.
// Each thread takes the boxes from begin to end.
#include <arm_neon.h>

#include "activation_neon.h"  // activate: the case's activation

// A pragma takes a constant, but not a macro.
constexpr int kUnroll = UNROLL;

extern "C" void my_yolo(const float* src, float* dst, int64_t entries, int64_t begin, int64_t end) {
  for (int64_t box = begin; box < end; ++box) {
    const float* from = src + box * entries;
    float* to = dst + box * entries;
    const float32x4_t position_and_size = vld1q_f32(from);
    vst1q_f32(to, vcombine_f32(vget_low_f32(activate(position_and_size)), vget_high_f32(position_and_size)));

    int64_t entry = 4;
#pragma GCC unroll kUnroll
    for (; entry + 4 <= entries; entry += 4) vst1q_f32(to + entry, activate(vld1q_f32(from + entry)));
    // The tail, one value at a time.
    for (; entry < entries; ++entry) vst1q_lane_f32(to + entry, activate(vld1q_dup_f32(from + entry)), 0);
  }
}
