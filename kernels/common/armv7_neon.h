// The intrinsics of AArch64 that the built-in kernels use and that Armv7 lacks. They give the same results,
// except that NEON flushes subnormals there.
#pragma once

#include <arm_neon.h>

#define ARMV7_INLINE [[gnu::always_inline]] inline

// Some compilers declare these for Armv7 too, or only for later CPUs.
#undef vld1q_u8_x4
#define vld1q_u8_x4 load_64_bytes
#define vrndq_f32 rounded_toward_zero
#define vfmaq_n_f32(sum, x, factor) vfmaq_f32(sum, x, vdupq_n_f32(factor))

// These need a constant.
#define HALF_WITH_LANE(type, x, is_high) ((is_high) ? vget_high_##type(x) : vget_low_##type(x))
#define vfmaq_laneq_f32(sum, x, y, lane) \
  vfmaq_f32(sum, x, vdupq_lane_f32(HALF_WITH_LANE(f32, y, (lane) >= 2), (lane) % 2))
#define vmlal_laneq_s16(sum, x, y, lane) \
  vmlal_lane_s16(sum, x, HALF_WITH_LANE(s16, y, (lane) >= 4), (lane) % 4)
#define vmlal_high_laneq_s16(sum, x, y, lane) vmlal_laneq_s16(sum, vget_high_s16(x), y, lane)
#define vshll_high_n_u16(x, bits) vshll_n_u16(vget_high_u16(x), bits)

// The forms for the upper half of a register.
#define ARMV7_WIDENING(operation, type, Vector)                          \
  ARMV7_INLINE auto operation##_high_##type(Vector x, Vector y) {        \
    return operation##_##type(vget_high_##type(x), vget_high_##type(y)); \
  }
ARMV7_WIDENING(vmull, u8, uint8x16_t)
ARMV7_WIDENING(vmull, s8, int8x16_t)
ARMV7_WIDENING(vmull, s16, int16x8_t)
ARMV7_WIDENING(vmull, s32, int32x4_t)
ARMV7_WIDENING(vsubl, u8, uint8x16_t)
ARMV7_WIDENING(vsubl, s8, int8x16_t)
#define vmovl_high_s16(x) vmovl_s16(vget_high_s16(x))
#define vmlal_high_s16(sum, x, y) vmlal_s16(sum, vget_high_s16(x), vget_high_s16(y))
#define vcvt_high_f32_f16(x) vcvt_f32_f16(vget_high_f16(x))
#define vcvt_high_f16_f32(low, x) vcombine_f16(low, vcvt_f16_f32(x))
#define vmovn_high_s64(low, x) vcombine_s32(low, vmovn_s64(x))
#define vqmovn_high_u16(low, x) vcombine_u8(low, vqmovn_u16(x))
#define vqmovn_high_s16(low, x) vcombine_s8(low, vqmovn_s16(x))
#define vqmovn_high_s32(low, x) vcombine_s16(low, vqmovn_s32(x))
#define vqmovn_high_s64(low, x) vcombine_s32(low, vqmovn_s64(x))

// One instruction gives both halves of these.
#define vuzp1q_s8(x, y) (vuzpq_s8(x, y).val[0])
#define vuzp1q_u8(x, y) (vuzpq_u8(x, y).val[0])
#define vuzp1q_u16(x, y) (vuzpq_u16(x, y).val[0])
#define vuzp1q_u32(x, y) (vuzpq_u32(x, y).val[0])
#define vzip1q_u16(x, y) (vzipq_u16(x, y).val[0])
#define vzip2q_u16(x, y) (vzipq_u16(x, y).val[1])
#define vzip1q_f16(x, y) (vzipq_f16(x, y).val[0])
#define vzip2q_f16(x, y) (vzipq_f16(x, y).val[1])
#define vzip1q_f32(x, y) (vzipq_f32(x, y).val[0])
#define vzip2q_f32(x, y) (vzipq_f32(x, y).val[1])

#define vceqzq_f32(x) vceqq_f32(x, vdupq_n_f32(0))
#define vcgtzq_f32(x) vcgtq_f32(x, vdupq_n_f32(0))
#define vcltzq_f32(x) vcltq_f32(x, vdupq_n_f32(0))

// The scalar unit does these lane by lane. NEON's estimates would not be as accurate.
using float64x2_t [[gnu::vector_size(16)]] = double;
#define vcvtq_f64_s64(x) __builtin_convertvector(x, float64x2_t)
#define vcvtq_s64_f64(x) __builtin_convertvector(x, int64x2_t)
ARMV7_INLINE float64x2_t vdivq_f64(float64x2_t x, float64x2_t y) { return x / y; }
ARMV7_INLINE float32x4_t vdivq_f32(float32x4_t x, float32x4_t y) { return x / y; }
ARMV7_INLINE float32x4_t vsqrtq_f32(float32x4_t x) {
  // Unlike sqrtf, this never calls the C library to set errno.
  const auto root = [](float lane) {
    asm("vsqrt.f32 %0, %0" : "+t"(lane));
    return lane;
  };
  return float32x4_t{root(x[0]), root(x[1]), root(x[2]), root(x[3])};
}

// Twice the fraction is cut to 1 or -1 just where the rounding goes away from zero.
ARMV7_INLINE int32x4_t vcvtaq_s32_f32(float32x4_t x) {
  const int32x4_t whole = vcvtq_s32_f32(x);
  return vqaddq_s32(whole, vcvtq_n_s32_f32(vsubq_f32(x, vcvtq_f32_s32(whole)), 1));
}

// From 2^23 on, every float is whole.
ARMV7_INLINE float32x4_t rounded_toward_zero(float32x4_t x) {
  const uint32x4_t from_whole = vshrq_n_u32(vcaltq_f32(x, vdupq_n_f32(0x1p23F)), 1);
  return vbslq_f32(from_whole, vcvtq_f32_s32(vcvtq_s32_f32(x)), x);
}

ARMV7_INLINE uint8x16x4_t load_64_bytes(const uint8_t* address) {
  return {{vld1q_u8(address), vld1q_u8(address + 16), vld1q_u8(address + 32), vld1q_u8(address + 48)}};
}

// A look-up gives 8 bytes, from a table of at most 32.
ARMV7_INLINE uint8x16_t vqtbl1q_u8(uint8x16_t table, uint8x16_t index) {
  const uint8x8x2_t halves{{vget_low_u8(table), vget_high_u8(table)}};
  return vcombine_u8(vtbl2_u8(halves, vget_low_u8(index)), vtbl2_u8(halves, vget_high_u8(index)));
}
ARMV7_INLINE uint8x16_t look_up_32(uint8x16_t others, uint8x16_t first, uint8x16_t second, uint8x16_t index) {
  const uint8x8x4_t table{
      {vget_low_u8(first), vget_high_u8(first), vget_low_u8(second), vget_high_u8(second)}};
  return vcombine_u8(vtbx4_u8(vget_low_u8(others), table, vget_low_u8(index)),
                     vtbx4_u8(vget_high_u8(others), table, vget_high_u8(index)));
}
ARMV7_INLINE uint8x16_t vqtbx4q_u8(uint8x16_t others, const uint8x16x4_t& table, uint8x16_t index) {
  return look_up_32(look_up_32(others, table.val[0], table.val[1], index), table.val[2], table.val[3],
                    vsubq_u8(index, vdupq_n_u8(32)));
}
#define vqtbl4q_u8(table, index) vqtbx4q_u8(vdupq_n_u8(0), table, index)
