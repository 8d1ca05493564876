// Packs and unpacks the 4-bit weights. With QUANTIZE_SRC, a step before the product turns src into levels.
#pragma once

#include "../internal/gemm_terms_cl.h"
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

#define PRODUCT_PARAMETERS                                                                               \
  const global DATA_TYPE *src, const global char4 *levels, const global float *steps,                    \
      const global VECTOR(uint) * words, const global half *scales, global DATA_TYPE *dst, int m, int n, \
      int blocks
