// Multiplies by 4-bit weights, a block at a time, with a column in each lane. Threads share the panels, so
// that a single row uses them all. With QUANTIZE_SRC, an earlier step turns src into levels for integer dot
// products.
#include "../internal/gemm_store_neon.h"
#include "nibbles.h"

namespace {

using Sums = float32x4_t[TILE_ROWS][kTotalsPerRow];

#if QUANTIZE_SRC
using Source = int8_t;

// Adds to each lane the dot product of its four bytes of `weights` and quad kQuad of `levels`.
template <int kQuad>
NEON_INLINE int32x4_t add_dots(int32x4_t sums, int8x16_t weights, int8x8_t levels) {
#ifdef __ARM_FEATURE_DOTPROD
  return vdotq_lane_s32(sums, weights, levels, kQuad);
#else
  // No level is -128, so a pair of products fits in 16 bits.
  const auto quads = bits_as<int8x16_t>(vdupq_lane_s32(bits_as<int32x2_t>(levels), kQuad));
  return vpadalq_s16(
      sums, vpaddq_s16(vmull_s8(vget_low_s8(weights), vget_low_s8(quads)), vmull_high_s8(weights, quads)));
#endif
}

NEON_INLINE void sum_block(Sums& sums, const Source* const (&rows)[TILE_ROWS], const uint32_t* words) {
  int32x4_t dots[TILE_ROWS][kTotalsPerRow] = {};
  UNROLLED for (int word = 0; word < BLOCK_WORDS; ++word) {
    UNROLLED for (int index = 0; index < kTotalsPerRow; ++index) {
      // A nibble at the top of its byte keeps its sign, and counts 16 times.
      const auto bytes = load_as<int8x16_t>(words + word * VEC_SIZE + 4 * index);
      const int8x16_t low = vshlq_n_s8(bytes, 4);
      const int8x16_t high = vandq_s8(bytes, vdupq_n_s8(-16));
      UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
        const int8x8_t levels = vld1_s8(rows[row] + word * WORD_TERMS);
        dots[row][index] = add_dots<1>(add_dots<0>(dots[row][index], low, levels), high, levels);
      }
    }
  }
  UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLLED for (int index = 0; index < kTotalsPerRow; ++index) sums[row][index] =
        vcvtq_n_f32_s32(dots[row][index], 4);
  }
}
#else
using Source = DATA_TYPE;

NEON_INLINE void sum_block(Sums& sums, const Source* const (&rows)[TILE_ROWS], const uint32_t* words) {
  for (int word = 0; word < BLOCK_WORDS; ++word) {
    UNROLLED for (int term = 0; term < WORD_TERMS; ++term) {
      UNROLLED for (int index = 0; index < kTotalsPerRow; ++index) {
        const auto nibbles = load_as<uint32x4_t>(words + word * VEC_SIZE + 4 * index);
        const float32x4_t weights =
            vcvtq_f32_s32(bits_as<int32x4_t>(nibbles << (28 - nibble_shift(term))) >> 28);
        UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
          const float32x4_t values = load_floats(rows[row] + word * WORD_TERMS + term / 4 * 4);
          sums[row][index] = vfmaq_n_f32(sums[row][index], weights, values[term % 4]);
        }
      }
    }
  }
}
#endif

}  // namespace

extern "C" void pack_nibbles(const int8_t* q, const float16_t* scales, uint32_t* words,
                             float16_t* packed_scales, int n, int blocks) {
  for (int64_t column = 0; column < (n + VEC_SIZE - 1) / VEC_SIZE * VEC_SIZE; ++column) {
    const int64_t lane = column % VEC_SIZE;
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t line = column / VEC_SIZE * blocks + block;
      packed_scales[line * VEC_SIZE + lane] = column < n ? scales[column * blocks + block] : float16_t{0};
      for (int word = 0; word < BLOCK_WORDS; ++word) {
        uint32_t nibbles = 0;
        for (int term = 0; column < n && term < WORD_TERMS; ++term)
          nibbles |= (*q++ & 15U) << nibble_shift(term);
        words[(line * BLOCK_WORDS + word) * VEC_SIZE + lane] = nibbles;
      }
    }
  }
}

#if QUANTIZE_SRC
extern "C" [[gnu::flatten]] void quantize(const DATA_TYPE* src, int8_t* levels, float* steps,
                                          int64_t first_block, int64_t end_block) {
  for (int64_t block = first_block; block < end_block; ++block) {
    float32x4_t values[BLOCK_TERMS / 4];
    float32x4_t largest = vdupq_n_f32(0);
    UNROLLED for (int quad = 0; quad < BLOCK_TERMS / 4; ++quad) {
      values[quad] = load_floats(src + block * BLOCK_TERMS + 4 * quad);
      largest = maximum(largest, absolute(values[quad]));
    }
    const float step = vmaxvq_f32(largest) / TOP_LEVEL;
    steps[block] = step;
    // A block of zeros gives NaN, which converts to 0. The reciprocal of a tiny step would overflow.
    const auto rounded = [&](int quad) { return vmovn_s32(vcvtnq_s32_f32(values[quad] / step)); };
    UNROLLED for (int quad = 0; quad < BLOCK_TERMS / 4; quad += 2) vst1_s8(
        levels + block * BLOCK_TERMS + 4 * quad, vmovn_s16(vcombine_s16(rounded(quad), rounded(quad + 1))));
  }
}
#endif

// `steps` is read only if src is quantised.
extern "C" [[gnu::flatten]] void matmul_q4(const Source* src, const float* steps, const uint32_t* words,
                                           const float16_t* scales, DATA_TYPE* dst, int64_t m, int64_t n,
                                           int64_t blocks, int64_t first_panel, int64_t end_panel) {
  for (int64_t panel = first_panel; panel < end_panel; ++panel) {
    for (int64_t first_row = 0; first_row < m; first_row += TILE_ROWS) {
      Sums totals = {};
      for (int64_t block = 0; block < blocks; ++block) {
        // Rows past the end repeat the last one, and are not stored.
        const auto src_block = [&](int row) { return least(first_row + row, m - 1) * blocks + block; };
        const Source* rows[TILE_ROWS];
        UNROLLED for (int row = 0; row < TILE_ROWS; ++row) rows[row] = src + src_block(row) * BLOCK_TERMS;
        const int64_t line = panel * blocks + block;
        Sums sums = {};
        sum_block(sums, rows, words + line * BLOCK_WORDS * VEC_SIZE);
        UNROLLED for (int index = 0; index < kTotalsPerRow; ++index) {
          const float32x4_t scale = load_floats(scales + line * VEC_SIZE + 4 * index);
          UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
            totals[row][index] = multiply_add(totals[row][index], sums[row][index],
                                              QUANTIZE_SRC ? scale * steps[src_block(row)] : scale);
          }
        }
      }
      store_activated(totals, dst + first_row * n + panel * VEC_SIZE, n, m - first_row, n - panel * VEC_SIZE);
    }
  }
}
