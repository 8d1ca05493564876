// A work-item turns VEC_SIZE pairs in each of HEADS_PER_ITEM heads of a token, which share their sines and
// cosines. Further work-items copy the part of the heads that is not rotated.
#include "../internal/streaming_cl.h"

typedef struct {
  floatv first;
  floatv second;
} Vectors;

static inline Vectors deinterleave(Vectors x) {
  return (Vectors){(floatv)(x.first.even, x.second.even), (floatv)(x.first.odd, x.second.odd)};
}

static inline Vectors interleave(Vectors x) {
  Vectors result;
  result.first.even = x.first.lo;
  result.first.odd = x.second.lo;
  result.second.even = x.first.hi;
  result.second.odd = x.second.hi;
  return result;
}

// Turns the `count` pairs from number `pair` on, in one head.
ALWAYS_INLINE void turn(const global DATA_TYPE* src, global DATA_TYPE* dst, int pair, int count, int pairs,
                        bool interleaved, floatv cosine, floatv sine) {
  const int first = interleaved ? 2 * pair : pair;
  const int second = first + (interleaved ? VEC_SIZE : pairs);
  const int first_count = interleaved ? 2 * count : count;
  const int second_count = interleaved ? 2 * count - VEC_SIZE : count;
  Vectors x = {load_floats(src + first, first_count), load_floats(src + second, second_count)};
  if (interleaved) x = deinterleave(x);
  x = (Vectors){x.first * cosine - x.second * sine, x.second * cosine + x.first * sine};
  if (interleaved) x = interleave(x);
  store_stored(dst + first, from_floats(x.first), first_count);
  store_stored(dst + second, from_floats(x.second), second_count);
}

kernel void rope(const global DATA_TYPE* src, long src_offset, long src_head_stride, long src_token_stride,
                 const global int* positions, long positions_offset, global DATA_TYPE* dst, long dst_offset,
                 long dst_head_stride, long dst_token_stride, float base, int interleaved, int heads,
                 int head_size, int pairs, uint tokens, uint turning_items, uint head_items,
                 uint token_items) {
  const uint token = (uint)get_global_id(0) / token_items;
  if (token >= tokens) return;
  const uint token_item = (uint)get_global_id(0) - token * token_items;
  const uint head_group = token_item / head_items;
  const uint item = token_item - head_group * head_items;
  const int first_head = head_group * HEADS_PER_ITEM;
  const int head_count = min(heads - first_head, HEADS_PER_ITEM);
  src = at_bytes(src, src_offset + token * src_token_stride + first_head * src_head_stride);
  dst = at_bytes(dst, dst_offset + token * dst_token_stride + first_head * dst_head_stride);

  if (item < turning_items) {
    const int pair = item * VEC_SIZE;
    const floatv exponent = CONVERT(float, pair + lane_numbers()) * (-log2(base) / pairs);
    const floatv angle = (float)positions[positions_offset + token] * exp2(exponent);
    const floatv cosine = cos(angle);
    const floatv sine = sin(angle);
    for (int head = 0; head < head_count; ++head) {
      turn(at_bytes(src, head * src_head_stride), at_bytes(dst, head * dst_head_stride), pair,
           lanes_within(pairs - pair), pairs, interleaved, cosine, sine);
    }
  } else {
    const int column = 2 * pairs + (item - turning_items) * VEC_SIZE;
    const int count = lanes_within(head_size - column);
    for (int head = 0; head < head_count; ++head) {
      store_stored(at_bytes(dst, head * dst_head_stride) + column,
                   load_stored(at_bytes(src, head * src_head_stride) + column, count), count);
    }
  }
}
