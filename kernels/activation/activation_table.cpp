// Computes dst = f(src) for the 8-bit types, through a table of all 256 results, indexed by the input's bits.
#include "../internal/quantized_neon.h"
#include "activation_neon.h"
#include "unary_neon.h"

extern "C" void fill_activation_table(DATA_TYPE* table, float src_scale, int src_zero_point,
                                      float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  const OutputStage<DATA_TYPE> output(dst_zero_point, out_min, out_max);
  uint8x16_t entries = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  for (int first = 0; first < 256; first += 16) {
    float32x4x4_t values = dequantize(bits_as<Register<DATA_TYPE>>(entries), src_scale, src_zero_point);
    for (float32x4_t& value : values.val) value = activate(value);
    store_vector(table + first, output.pack(values, dst_inverse_scale));
    entries = vaddq_u8(entries, vdupq_n_u8(16));
  }
}

extern "C" [[gnu::flatten]] void activation_table(UNARY_PARAMETERS, const uint8_t* table) {
  const uint8x16x4_t first = vld1q_u8_x4(table);
  const uint8x16x4_t second = vld1q_u8_x4(table + 64);
  const uint8x16x4_t third = vld1q_u8_x4(table + 128);
  const uint8x16x4_t fourth = vld1q_u8_x4(table + 192);
  map_unary(UNARY_ARGUMENTS, [&](Register<DATA_TYPE> stored) {
    // One look-up covers 64 entries, and leaves the lanes whose index lies outside them.
    const auto index = bits_as<uint8x16_t>(stored);
    uint8x16_t result = vqtbl4q_u8(first, index);
    result = vqtbx4q_u8(result, second, vsubq_u8(index, vdupq_n_u8(64)));
    result = vqtbx4q_u8(result, third, vsubq_u8(index, vdupq_n_u8(128)));
    result = vqtbx4q_u8(result, fourth, vsubq_u8(index, vdupq_n_u8(192)));
    return bits_as<Register<DATA_TYPE>>(result);
  });
}
