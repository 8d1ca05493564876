// Multiplies many rows by 4-bit weights through local memory, where the weights stand as floats. A work-group
// unpacks each weight once.
#include "../internal/gemm_store_cl.h"
#include "operands_cl.h"

typedef struct {
  const global DATA_TYPE* src;
  const global char4* levels;
  const global float* steps;
  const global VECTOR(uint) * words;
  const global half* scales;
  int m, blocks;
} Operands;

ALWAYS_INLINE term4 load_row_quad(const Operands* operands, int row, int term) {
  const uint place = min(row, operands->m - 1) * operands->blocks * BLOCK_TERMS + term;
  return QUANTIZE_SRC ? convert_float4(operands->levels[place / 4]) * operands->steps[place / BLOCK_TERMS]
                      : load_four(operands->src, place / 4);
}

// A nibble times a half is exact in float.
ALWAYS_INLINE void load_column_quads(termv terms[4], const Operands* operands, int column, int term) {
  const uint place = column / VEC_SIZE * operands->blocks * BLOCK_TERMS + term;
  const floatv scale = JOIN(vloada_half, VEC_SIZE)(place / BLOCK_TERMS, operands->scales);
  unpack_quad(terms, operands->words[place / WORD_TERMS], place % WORD_TERMS);
  FOR_EACH(index, 4) terms[index] *= scale;
}

#include "../internal/gemm_block_cl.h"

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void matmul_q4(PRODUCT_PARAMETERS) {
  local GroupMemory memory;
  const Place place = place_in(m, n);
  const Operands operands = {src, levels, steps, words, scales, m, blocks};
  Tile tile;
  if (multiply_block(&tile, &memory, &operands, place, n, blocks * BLOCK_TERMS, false))
    store_activated(&tile, dst + place.first_row * n + place.column, n, m - place.first_row,
                    n - place.column);
}
