// Turns VEC_SIZE pairs at a time in all of a token's heads, which share their sines and cosines. Threads
// share out the heads of all tokens.
#include "../internal/rows_neon.h"
#include "math_neon.h"

struct Rotation {
  float32x4_t cosine;
  float32x4_t sine;
};

// Dividing by pi / 2 costs one more rounding of the angle, and leaves a rest within pi / 4 for any angle.
NEON_INLINE Rotation rotation_by(float32x4_t angle) {
  const float32x4_t quarters = angle * 0.636619772F;
  const float32x4_t whole = vrndnq_f32(quarters);
  const float32x4_t rest = (quarters - whole) * 1.57079633F;
  const float32x4_t square = rest * rest;
  const float32x4_t cosine = polynomial(square, 1.0F, -1.0F / 2, 1.0F / 24, -1.0F / 720, 1.0F / 40320);
  const float32x4_t sine =
      rest * polynomial(square, 1.0F, -1.0F / 6, 1.0F / 120, -1.0F / 5040, 1.0F / 362880);
  const int32x4_t quadrant = vcvtq_s32_f32(whole);
  const uint32x4_t is_odd = vtstq_s32(quadrant, vdupq_n_s32(1));
  const float32x4_t sign = vbslq_f32(vtstq_s32(quadrant, vdupq_n_s32(2)), vdupq_n_f32(-1), vdupq_n_f32(1));
  return {vbslq_f32(is_odd, -sine, cosine) * sign, vbslq_f32(is_odd, cosine, sine) * sign};
}

// Turns up to four pairs from number `pair` on, in one head. `count` is how many pairs are left.
template <bool kInterleaved>
NEON_INLINE void turn(const DATA_TYPE* src, DATA_TYPE* dst, int64_t pair, int64_t count, int64_t pairs,
                      Rotation rotation) {
  const int64_t first = kInterleaved ? 2 * pair : pair;
  const int64_t second = first + (kInterleaved ? 4 : pairs);
  const int64_t first_count = kInterleaved ? 2 * count : count;
  const int64_t second_count = kInterleaved ? 2 * count - 4 : count;
  float32x4x2_t x{load_floats(src + first, first_count), load_floats(src + second, second_count)};
  if (kInterleaved) x = vuzpq_f32(x.val[0], x.val[1]);
  x = {vfmsq_f32(x.val[0] * rotation.cosine, x.val[1], rotation.sine),
       vfmaq_f32(x.val[1] * rotation.cosine, x.val[0], rotation.sine)};
  if (kInterleaved) x = vzipq_f32(x.val[0], x.val[1]);
  store_floats(dst + first, x.val[0], first_count);
  store_floats(dst + second, x.val[1], second_count);
}

// Some heads of one token.
struct Heads {
  const DATA_TYPE* src;
  int64_t src_stride;
  DATA_TYPE* dst;
  int64_t dst_stride;
  int64_t count;
};

// Pair j turns by position * e^(j * log_ratio).
template <bool kInterleaved>
NEON_INLINE void turn_heads(const Heads& heads, int64_t pairs, float position, float log_ratio) {
  const auto step = [&]<int kVectors>(int64_t pair, int64_t count) {
    Rotation rotations[kVectors];
#pragma GCC unroll 16
    for (int index = 0; index < kVectors; ++index) {
      const float32x4_t numbers = float32x4_t{0, 1, 2, 3} + static_cast<float>(pair + 4 * index);
      rotations[index] = rotation_by(exponential(numbers * log_ratio) * position);
    }
    for (int64_t head = 0; head < heads.count; ++head) {
#pragma GCC unroll 16
      for (int index = 0; index < kVectors; ++index) {
        turn<kInterleaved>(at_bytes(heads.src, head * heads.src_stride),
                           at_bytes(heads.dst, head * heads.dst_stride), pair + 4 * index, count, pairs,
                           rotations[index]);
      }
    }
  };
  int64_t pair = 0;
  for (; pair + VEC_SIZE <= pairs; pair += VEC_SIZE) step.template operator()<VEC_SIZE / 4>(pair, 4);
  for (; pair < pairs; pair += 4) step.template operator()<1>(pair, pairs - pair);
}

extern "C" [[gnu::flatten]] void rope(const DATA_TYPE* src, int64_t src_offset, int64_t src_head_stride,
                                      int64_t src_token_stride, const int32_t* positions,
                                      int64_t positions_offset, DATA_TYPE* dst, int64_t dst_offset,
                                      int64_t dst_head_stride, int64_t dst_token_stride, float base,
                                      int interleaved, int head_count, int head_size, int pairs,
                                      int64_t begin, int64_t end) {
  const float log_ratio = -__builtin_logf(base) / pairs;
  for_each_row_piece(begin, end, head_count, [&](int64_t token, int64_t first_head, int64_t count) {
    const Heads heads{at_bytes(src, src_offset + token * src_token_stride + first_head * src_head_stride),
                      src_head_stride,
                      at_bytes(dst, dst_offset + token * dst_token_stride + first_head * dst_head_stride),
                      dst_head_stride, count};
    const float position = positions[positions_offset + token];
    if (interleaved != 0) {
      turn_heads<true>(heads, pairs, position, log_ratio);
    } else {
      turn_heads<false>(heads, pairs, position, log_ratio);
    }
    if (heads.src == heads.dst || 2 * pairs == head_size) return;
    for (int64_t head = 0; head < count; ++head) {
      __builtin_memcpy(at_bytes(heads.dst, head * dst_head_stride) + 2 * pairs,
                       at_bytes(heads.src, head * src_head_stride) + 2 * pairs,
                       (head_size - 2 * pairs) * sizeof(DATA_TYPE));
    }
  });
}
