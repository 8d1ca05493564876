// Lets a kernel test alignment once for several loads. load_stored branches for each, which on a GPU keeps
// them from being in flight together.
#pragma once

#include "storage_cl.h"

#if VECTOR_BYTES >= 4
static inline bool is_aligned_vector(const global DATA_TYPE* address, int count) {
  return count >= VEC_SIZE && is_word_aligned(address);
}
static inline storedv load_aligned(const global DATA_TYPE* address) {
  return unpack_words(load_words(address));
}
#else
static inline bool is_aligned_vector(const global DATA_TYPE* address, int count) { return count >= VEC_SIZE; }
static inline storedv load_aligned(const global DATA_TYPE* address) { return load_stored(address, VEC_SIZE); }
#endif
