// Moves a vector of VEC_SIZE elements of STORED_BYTES each as 32-bit words, up to 16 bytes an access.
// GPU compilers split vloadN, and vectors of narrow elements, into many small accesses.
// Part of storage_cl.h, which is what kernels include.
#pragma once

#include "element_cl.h"
#include "target_cl.h"

#define VECTOR_BYTES (VEC_SIZE * STORED_BYTES)

#if VECTOR_BYTES < 4 || ON_CPU

// Less than a word has nothing to join, and a CPU moves any vector whole from any address.
#define WORDS storedv
static inline storedv unpack_words(WORDS words) { return words; }
static inline WORDS pack_words(storedv value) { return value; }
static inline bool is_word_aligned(const global DATA_TYPE* address) { return true; }
#if ON_CPU
// PoCL takes vstoreN apart.
typedef storedv __attribute__((aligned(STORED_BYTES), may_alias)) loosev;
static inline WORDS load_words(const global DATA_TYPE* address) { return *(const global loosev*)address; }
static inline void store_words(global DATA_TYPE* address, WORDS words) { *(global loosev*)address = words; }
#else
static inline WORDS load_words(const global DATA_TYPE* address) {
  return VLOAD((const global STORED_TYPE*)address);
}
static inline void store_words(global DATA_TYPE* address, WORDS words) {
  VSTORE(words, (global STORED_TYPE*)address);
}
#endif

#else

#if VECTOR_BYTES == 4
#define WORD_COUNT
#define SHORT_COUNT 2
#elif VECTOR_BYTES == 8
#define WORD_COUNT 2
#define SHORT_COUNT 4
#elif VECTOR_BYTES == 16
#define WORD_COUNT 4
#define SHORT_COUNT 8
#elif VECTOR_BYTES == 32
#define WORD_COUNT 8
#define SHORT_COUNT 16
#else
#define WORD_COUNT 16
#endif

#define WORDS JOIN(uint, WORD_COUNT)
#define SHORTS JOIN(ushort, SHORT_COUNT)

// Splits each lane of `wide` into two lanes of `narrow`, or joins them. With as_type() in place of
// the shifts, the compiler would turn the access back into one of narrow elements.
#define SPLIT_LANES(narrow, wide, half_type, bits)       \
  narrow.even = EXPANDED(CONVERT_NAME, half_type)(wide); \
  narrow.odd = EXPANDED(CONVERT_NAME, half_type)(wide >> bits)
#define JOINED_LANES(narrow, wide_type, bits) \
  (EXPANDED(CONVERT_NAME, wide_type)(narrow.even) | EXPANDED(CONVERT_NAME, wide_type)(narrow.odd) << bits)

static inline storedv unpack_words(WORDS words) {
#if STORED_BYTES == 4
  return REINTERPRET(STORED_TYPE, words);
#else
  SHORTS shorts;
  SPLIT_LANES(shorts, words, JOIN(ushort, WORD_COUNT), 16);
#if STORED_BYTES == 2
  return REINTERPRET(STORED_TYPE, shorts);
#else
  VECTOR(uchar) bytes;
  SPLIT_LANES(bytes, shorts, JOIN(uchar, SHORT_COUNT), 8);
  return REINTERPRET(STORED_TYPE, bytes);
#endif
#endif
}

static inline WORDS pack_words(storedv value) {
#if STORED_BYTES == 4
  return REINTERPRET(uint, value);
#else
#if STORED_BYTES == 2
  const SHORTS shorts = REINTERPRET(ushort, value);
#else
  const VECTOR(uchar) bytes = REINTERPRET(uchar, value);
  const SHORTS shorts = JOINED_LANES(bytes, SHORTS, 8);
#endif
  return JOINED_LANES(shorts, WORDS, 16);
#endif
}

static inline bool is_word_aligned(const global DATA_TYPE* address) {
  return (size_t)address % (VECTOR_BYTES < 16 ? VECTOR_BYTES : 16) == 0;
}

static inline WORDS load_words(const global DATA_TYPE* address) {
#if VECTOR_BYTES <= 16
  return *(const global WORDS*)address;
#else
  const global uint4* quads = (const global uint4*)address;
#if VECTOR_BYTES == 32
  return (uint8)(quads[0], quads[1]);
#else
  return (uint16)(quads[0], quads[1], quads[2], quads[3]);
#endif
#endif
}

static inline void store_words(global DATA_TYPE* address, WORDS words) {
#if VECTOR_BYTES <= 16
  *(global WORDS*)address = words;
#else
  global uint4* quads = (global uint4*)address;
  quads[0] = words.s0123;
  quads[1] = words.s4567;
#if VECTOR_BYTES == 64
  quads[2] = words.s89ab;
  quads[3] = words.scdef;
#endif
#endif
}

#endif
