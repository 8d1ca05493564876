// Multiplies by 4-bit weights. A work-group has one tile, and its LOCAL_X work-items share the blocks, so
// that even a single row keeps a GPU's memory busy. With QUANTIZE_SRC, an earlier step turns src into levels.
#include "../internal/gemm_store_cl.h"
#include "nibbles.h"

// There is one work-item for each block of each column.
kernel void pack_nibbles(const global char* q, const global ushort* scales, global uint* words,
                         global ushort* packed_scales, int n, int blocks) {
  const int index = get_global_id(0);
  const int line = index / VEC_SIZE;
  const int first_column = line / blocks * VEC_SIZE;
  if (first_column >= n) return;
  const int lane = index - line * VEC_SIZE;
  const bool exists = first_column + lane < n;
  const int block = (first_column + lane) * blocks + line % blocks;
  packed_scales[index] = exists ? scales[block] : 0;
  for (int word = 0; word < BLOCK_WORDS; ++word) {
    uint nibbles = 0;
    for (int term = 0; exists && term < WORD_TERMS; ++term)
      nibbles |= (q[block * BLOCK_TERMS + word * WORD_TERMS + term] & 15U) << nibble_shift(term);
    words[(line * BLOCK_WORDS + word) * VEC_SIZE + lane] = nibbles;
  }
}

static inline float4 load_four(const global DATA_TYPE* src, int quad) {
  return to_term4(load_quad(src + 4 * quad), 0);
}

#if QUANTIZE_SRC
// There is one work-item for each block of src.
kernel void quantize(const global DATA_TYPE* src, global char4* levels, global float* steps, int all_blocks) {
  const int block = get_global_id(0);
  if (block >= all_blocks) return;
  float4 values[BLOCK_TERMS / 4];
  float4 largest = 0.0f;
#pragma unroll
  for (int quad = 0; quad < BLOCK_TERMS / 4; ++quad) {
    values[quad] = load_four(src, block * (BLOCK_TERMS / 4) + quad);
    largest = fmax(largest, fabs(values[quad]));
  }
  const float step = fmax(fmax(largest.x, largest.y), fmax(largest.z, largest.w)) / TOP_LEVEL;
  steps[block] = step;
#pragma unroll
  for (int quad = 0; quad < BLOCK_TERMS / 4; ++quad)
    levels[block * (BLOCK_TERMS / 4) + quad] =
        step > 0 ? convert_char4_sat_rte(values[quad] / step) : (char4)(0);
}
#endif

ALWAYS_INLINE void unpack_quad(floatv weights[4], VECTOR(uint) word, int first_term) {
#pragma unroll
  for (int index = 0; index < 4; ++index)
    weights[index] = CONVERT(float, REINTERPRET(int, word << (28 - nibble_shift(first_term + index))) >> 28);
}

kernel __attribute__((reqd_work_group_size(LOCAL_X, 1, 1))) void matmul_q4(
    const global DATA_TYPE* src, const global char4* levels, const global float* steps,
    const global VECTOR(uint) * words, const global half* scales, global DATA_TYPE* dst, int m, int n,
    int blocks) {
  local totalv slice_totals[LOCAL_X * TILE_ROWS];
  const uint tiles_down = (m + TILE_ROWS - 1) / TILE_ROWS;
  const uint group = get_group_id(0);
  const int first_row = group % tiles_down * TILE_ROWS;
  const int panel = group / tiles_down;
  const int slice = get_local_id(0);

  Tile tile = empty_tile();
  for (int block = slice; block < blocks; block += LOCAL_X) {
    // Rows past the end repeat the last one, and are not stored.
    int src_blocks[TILE_ROWS];
    FOR_EACH_ROW(row) src_blocks[row] = min(first_row + row, m - 1) * blocks + block;
    const int line = panel * blocks + block;
    Tile sums = empty_tile();
#pragma unroll
    for (int quad = 0; quad < BLOCK_TERMS / 4; ++quad) {
      float4 quads[TILE_ROWS];
      FOR_EACH_ROW(row) {
        // A block's sum of levels times weights is exact in float, which most GPUs multiply fastest.
        const int index = src_blocks[row] * (BLOCK_TERMS / 4) + quad;
        quads[row] = QUANTIZE_SRC ? convert_float4(levels[index]) : load_four(src, index);
      }
      floatv weights[4];
      unpack_quad(weights, words[line * BLOCK_WORDS + quad / 2], quad % 2 * 4);
      add_quads(&sums, quads, weights);
    }
    const floatv scale = JOIN(vloada_half, VEC_SIZE)(line, scales);
    FOR_EACH_ROW(row) {
      tile.totals[row] += sums.totals[row] * (QUANTIZE_SRC ? scale * steps[src_blocks[row]] : scale);
    }
  }
  sum_slices(&tile, slice_totals, slice, LOCAL_X, 0, 1);
  const int column = panel * VEC_SIZE;
  if (slice == 0) store_activated(&tile, dst + first_row * n + column, n, m - first_row, n - column);
}
