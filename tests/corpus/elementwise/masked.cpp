// An f16 prelu in blocks, the last of which is limited by a bit mask.
#include <arm_neon.h>

#include <cstring>

#if MASK_OF_16_BITS
using Mask = uint16_t;
#elif MASK_OF_64_BITS
using Mask = uint64_t;
#else
using Mask = unsigned __int128;
#endif

static void block(const float16_t* x, const float16_t* slope, float16_t* y) {
  for (int i = 0; i < VEC_SIZE; i += 8) {
    const float16x8_t value = vld1q_f16(x + i);
    vst1q_f16(y + i, vbslq_f16(vcgtzq_f16(value), value, vmulq_f16(value, vld1q_f16(slope + i))));
  }
}

extern "C" void masked(const float16_t* lhs, const float16_t* rhs, float16_t* dst, long size) {
  for (; size >= VEC_SIZE; size -= VEC_SIZE, lhs += VEC_SIZE, rhs += VEC_SIZE, dst += VEC_SIZE)
    block(lhs, rhs, dst);
  float16_t x[VEC_SIZE] = {};
  float16_t slope[VEC_SIZE] = {};
  std::memcpy(x, lhs, size * sizeof(float16_t));
  std::memcpy(slope, rhs, size * sizeof(float16_t));
  block(x, slope, x);
  const auto live = static_cast<Mask>((static_cast<unsigned __int128>(1) << size) - 1);
  int lane = 0;
  for (Mask rest = live; rest != 0; rest >>= 1, ++lane) dst[lane] = x[lane];
}
