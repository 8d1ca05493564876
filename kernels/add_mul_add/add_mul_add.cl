// Computes sum = lhs + rhs and dst = f(sum * mul + add). `prepare` puts mul and add into a ChannelTable.
// For the 8-bit types the sum goes on in float, mul and add are f32, and f is the clamp to out_min and
// out_max.
// Their manifest makes ACTIVATE the identity.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

#if STORED_BYTES == 1
#define COEFFICIENT_TYPE float
static inline float load_coefficient(const global float* address) { return *address; }
#else
#define COEFFICIENT_TYPE DATA_TYPE
static inline float load_coefficient(const global DATA_TYPE* address) { return load_float(address); }
#endif

kernel void fill_add_mul_add_table(global real* entries, uint channels, const global COEFFICIENT_TYPE* mul,
                                   const global COEFFICIENT_TYPE* add) {
  const size_t entry = get_global_id(0);
  if (entry >= column_length(channels, 1)) return;
  const uint channel = channel_of_entry(entry, channels, 1);
  entries[entry] = (real)load_coefficient(mul + channel);
  entries[column_length(channels, 1) + entry] = (real)load_coefficient(add + channel);
}

ALWAYS_INLINE realv scaled_and_activated(realv total, Coefficients mul_add) {
  const realv x = total * mul_add.first + mul_add.last;
  return ACTIVATE(realv, x);
}

// sum may be null.
kernel void add_mul_add(const global DATA_TYPE* lhs, const global DATA_TYPE* rhs, global DATA_TYPE* dst,
                        global DATA_TYPE* sum, long part_size, const global real* restrict entries,
                        uint channels, uint channels_inverse, float lhs_scale, int lhs_zero_point,
                        float rhs_scale, int rhs_zero_point, float sum_inverse_scale, int sum_zero_point,
                        int type_min, float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  const InputQuantization from_lhs = {lhs_scale, lhs_zero_point};
  const InputQuantization from_rhs = {rhs_scale, rhs_zero_point};
  const OutputQuantization to_sum = {sum_inverse_scale, sum_zero_point, type_min, type_min + 255};
  const OutputQuantization to_dst = {dst_inverse_scale, dst_zero_point, out_min, out_max};
  const ChannelTable table = {entries, channels, channels_inverse, 1, UINT_MAX};

  if (has_whole_vector_in_each_part(part_size) && has_aligned_entries(table) && is_word_aligned(lhs) &&
      is_word_aligned(rhs) && is_word_aligned(dst) && is_word_aligned(sum)) {
    const long first = get_global_id(0) * VEC_SIZE;
    wordv left[PARTS];
    wordv right[PARTS];
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      left[part] = load_words(lhs + part * part_size + first);
      right[part] = load_words(rhs + part * part_size + first);
    }
    const Coefficients mul_add = load_coefficients(table, 2, first);
#pragma unroll
    for (int part = 0; part < PARTS; ++part) {
      const long index = part * part_size + first;
      const realv total = decode(left[part], from_lhs) + decode(right[part], from_rhs);
      if (sum) store_words(sum + index, encode(total, to_sum));
      store_words(dst + index, encode(scaled_and_activated(total, mul_add), to_dst));
    }
  } else {
    const Span span = find_span(part_size, 1);
    if (span.count > 0) {
#pragma unroll 1
      for (long part = 0; part < PARTS; ++part) {
        const long index = part * part_size + span.column;
        const wordv left = load_span(lhs + index, span.count);
        const wordv right = load_span(rhs + index, span.count);
        const Coefficients mul_add = load_coefficients(table, 2, span.column);
        const realv total = decode(left, from_lhs) + decode(right, from_rhs);
        if (sum) store_span(sum + index, encode(total, to_sum), span.count);
        store_span(dst + index, encode(scaled_and_activated(total, mul_add), to_dst), span.count);
      }
    }
  }
}
