// A leaky relu by rows, each of which ends in a vector that overlaps the one before.
#include "lanes.h"

static float32x4_t leaky(float32x4_t x) { return vmaxq_f32(x, vmulq_n_f32(x, A_VAL)); }

static void short_row(const float* in, float* out, long width) {
#if READS_BEFORE_THE_START
  float lanes[4];
  vst1q_f32(lanes, leaky(vld1q_f32(in + width - 4)));
  memcpy(out, lanes + 4 - width, width * sizeof(float));
#else
  store_lanes(out, leaky(load_lanes(in, width)), width);
#endif
}

static void long_row(const float* in, float* out, long width) {
  float32x4_t last = vld1q_f32(in + width - 4);
  for (long x = 0; x + 4 <= width; x += 4) vst1q_f32(out + x, leaky(vld1q_f32(in + x)));
#if OVERLAP_LOADED_LATE
  if (width % 4 != 0) last = vld1q_f32(in + width - 4);
#endif
  vst1q_f32(out + width - 4, leaky(last));
}

void rows(const char* src, long src_offset, long src_stride, char* dst, long dst_offset, long dst_stride,
          long width, long begin, long end) {
#if OFFSET_IGNORED
  src_offset = 0;
#elif ONE_STRIDE_FOR_BOTH
  src_stride = dst_stride < src_stride ? dst_stride : src_stride;
#endif
  for (long y = begin; y < end; ++y) {
    const float* in = (const float*)(src + src_offset + y * src_stride);
    float* out = (float*)(dst + dst_offset + y * dst_stride);
    (width < 4 ? short_row : long_row)(in, out, width);
#if GAP_CLEARED
    if (y + 1 < end) memset(out + width, 0, dst_stride - width * sizeof(float));
#endif
  }
}
