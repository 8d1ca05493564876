// Describes the packed weights, for both back ends.
//
// A word holds 8 weights of one column as signed nibbles. The words lie as [panel][k / 8][VEC_SIZE], where a
// panel is VEC_SIZE columns, and the scales as [panel][blocks][VEC_SIZE]. Spare columns hold 0.
#pragma once

#define BLOCK_TERMS 32
#define WORD_TERMS 8
#define BLOCK_WORDS (BLOCK_TERMS / WORD_TERMS)

// The largest magnitude in a block of the input is quantised to this.
#define TOP_LEVEL 127.0F

// The first four terms are the bytes' low nibbles, so that a shift or a mask gives four bytes for a dot
// product.
static inline int nibble_shift(int term) { return 8 * (term % 4) + 4 * (term / 4); }
