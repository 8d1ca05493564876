// Loads, stores and converts VEC_SIZE elements of DATA_TYPE, for all the built-in OpenCL kernels.
#pragma once

#include "floats_cl.h"

// Arrays and structs stay in registers only if every function that takes them is inlined, and every loop over
// them is unrolled.
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define FOR_EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

// For each DATA_TYPE, these give its bytes, the type that holds it in registers, and the signed integer of
// that size. Without cl_khr_fp16 no variable may be a half, so halves are held as their bits.
#define ELEMENT_float(pick) pick(4, float, int)
#define ELEMENT_half(pick) pick(2, ushort, short)
#define ELEMENT_ushort(pick) pick(2, ushort, short)
#define ELEMENT_uchar(pick) pick(1, uchar, char)
#define ELEMENT_char(pick) pick(1, char, char)
#define ELEMENT_short(pick) pick(2, short, short)
#define ELEMENT_int(pick) pick(4, int, int)
#define PICK_BYTES(bytes, type, bits) bytes
#define PICK_TYPE(bytes, type, bits) type
#define PICK_BITS(bytes, type, bits) bits
#define IS_HALF_half 1
#define IS_BF16_ushort 1

#define STORED_BYTES JOIN(ELEMENT_, DATA_TYPE)(PICK_BYTES)
#define STORED_TYPE JOIN(ELEMENT_, DATA_TYPE)(PICK_TYPE)
#define STORED_BITS JOIN(ELEMENT_, DATA_TYPE)(PICK_BITS)
#define STORED_IS_HALF JOIN(IS_HALF_, DATA_TYPE)
#define STORED_IS_BF16 JOIN(IS_BF16_, DATA_TYPE)
#define VECTOR_BYTES (VEC_SIZE * STORED_BYTES)

// These are VEC_SIZE elements as they lie in memory.
typedef VECTOR(STORED_TYPE) storedv;

// GPU compilers split vloadN, and vectors of narrow elements, into many small accesses. So an aligned vector
// is moved as 32-bit words, up to 16 bytes at a time.
#if VECTOR_BYTES == 4
#define WORD_LANES
#define SHORT_LANES 2
#elif VECTOR_BYTES == 8
#define WORD_LANES 2
#define SHORT_LANES 4
#elif VECTOR_BYTES == 16
#define WORD_LANES 4
#define SHORT_LANES 8
#elif VECTOR_BYTES == 32
#define WORD_LANES 8
#define SHORT_LANES 16
#else
#define WORD_LANES 16
#endif

#if VECTOR_BYTES < 4
typedef storedv wordv;
static inline storedv unpack_words(wordv words) { return words; }
static inline wordv pack_words(storedv value) { return value; }
#elif STORED_BYTES == 4
typedef VECTOR(uint) wordv;
static inline storedv unpack_words(wordv words) { return REINTERPRET(STORED_TYPE, words); }
static inline wordv pack_words(storedv value) { return REINTERPRET(uint, value); }
#else
typedef JOIN(uint, WORD_LANES) wordv;
typedef JOIN(ushort, SHORT_LANES) shortv;

// With as_type() in place of the shifts, the compiler would go back to accessing narrow elements.
static inline storedv unpack_words(wordv words) {
  shortv shorts;
  shorts.even = JOIN(convert_ushort, WORD_LANES)(words);
  shorts.odd = JOIN(convert_ushort, WORD_LANES)(words >> 16);
#if STORED_BYTES == 2
  return REINTERPRET(STORED_TYPE, shorts);
#else
  VECTOR(uchar) bytes;
  bytes.even = JOIN(convert_uchar, SHORT_LANES)(shorts);
  bytes.odd = JOIN(convert_uchar, SHORT_LANES)(shorts >> 8);
  return REINTERPRET(STORED_TYPE, bytes);
#endif
}

static inline wordv pack_words(storedv value) {
#if STORED_BYTES == 2
  const shortv shorts = REINTERPRET(ushort, value);
#else
  const VECTOR(uchar) bytes = REINTERPRET(uchar, value);
  const shortv shorts =
      JOIN(convert_ushort, SHORT_LANES)(bytes.even) | JOIN(convert_ushort, SHORT_LANES)(bytes.odd) << 8;
#endif
  return JOIN(convert_uint, WORD_LANES)(shorts.even) | JOIN(convert_uint, WORD_LANES)(shorts.odd) << 16;
}
#endif

static inline bool is_word_aligned(const global DATA_TYPE* address) {
  return VECTOR_BYTES < 4 || (size_t)address % (VECTOR_BYTES < 16 ? VECTOR_BYTES : 16) == 0;
}

static inline wordv load_words(const global DATA_TYPE* address) {
#if VECTOR_BYTES < 4
  return VLOAD((const global STORED_TYPE*)address);
#elif VECTOR_BYTES <= 16
  return *(const global wordv*)address;
#elif VECTOR_BYTES == 32
  const global uint4* quads = (const global uint4*)address;
  return (uint8)(quads[0], quads[1]);
#else
  const global uint4* quads = (const global uint4*)address;
  return (uint16)(quads[0], quads[1], quads[2], quads[3]);
#endif
}

static inline void store_words(global DATA_TYPE* address, wordv words) {
#if VECTOR_BYTES < 4
  VSTORE(words, (global STORED_TYPE*)address);
#elif VECTOR_BYTES <= 16
  *(global wordv*)address = words;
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

// These move a whole vector at an address that is_word_aligned.
static inline storedv load_aligned(const global DATA_TYPE* address) {
  return unpack_words(load_words(address));
}
static inline void store_aligned(global DATA_TYPE* address, storedv value) {
  store_words(address, pack_words(value));
}

static inline intv lane_numbers(void) {
  int lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = lane;
  return VLOAD(lanes);
}

// Makes a `count` from a 64-bit number of remaining elements.
static inline int lanes_within(long remaining) { return remaining < VEC_SIZE ? (int)remaining : VEC_SIZE; }

// These work at any element's address. `count` is how many elements exist from there on. If it is less than
// VEC_SIZE, only those are touched, and the other lanes load as 0.
static inline storedv load_stored(const global DATA_TYPE* address, int count) {
  if (count >= VEC_SIZE && is_word_aligned(address)) return load_aligned(address);
  const global STORED_TYPE* elements = (const global STORED_TYPE*)address;
  if (count >= VEC_SIZE) return VLOAD(elements);
  STORED_TYPE lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = lane < count ? elements[lane] : 0;
  return VLOAD(lanes);
}

static inline void store_stored(global DATA_TYPE* address, storedv value, int count) {
  global STORED_TYPE* elements = (global STORED_TYPE*)address;
  if (count >= VEC_SIZE && is_word_aligned(address)) {
    store_aligned(address, value);
  } else if (count >= VEC_SIZE) {
    VSTORE(value, elements);
  } else {
    STORED_TYPE lanes[VEC_SIZE];
    VSTORE(value, lanes);
#pragma unroll
    for (int lane = 0; lane < VEC_SIZE; ++lane) {
      if (lane < count) elements[lane] = lanes[lane];
    }
  }
}

// The same two, for words. A GPU's compiler does not see that unpacking and packing cancel.
static inline wordv load_span(const global DATA_TYPE* address, int count) {
  return count >= VEC_SIZE && is_word_aligned(address) ? load_words(address)
                                                       : pack_words(load_stored(address, count));
}

static inline void store_span(global DATA_TYPE* address, wordv words, int count) {
  if (count >= VEC_SIZE && is_word_aligned(address)) {
    store_words(address, words);
  } else {
    store_stored(address, unpack_words(words), count);
  }
}

// Loads one element into every lane.
static inline storedv splat_stored(const global DATA_TYPE* address) {
  return (storedv)(*(const global STORED_TYPE*)address);
}

// These convert the floats. quantized_cl.h converts the 8-bit types.
#if STORED_IS_HALF
static inline float load_float(const global half* address) { return vload_half(0, address); }
static inline floatv to_floats(storedv value) {
  return JOIN(vload_half, VEC_SUFFIX)(0, (const private half*)&value);
}
static inline storedv from_floats(floatv value) {
  storedv bits;
  JOIN(JOIN(vstore_half, VEC_SUFFIX), _rte)(value, 0, (private half*)&bits);
  return bits;
}
#elif STORED_IS_BF16
static inline float load_float(const global ushort* address) { return LOAD_FLOAT(ushort, address); }
static inline floatv to_floats(storedv value) { return bf16_to_floats(value); }
static inline storedv from_floats(floatv value) { return floats_to_bf16(value); }
#else
static inline float load_float(const global DATA_TYPE* address) { return *address; }
static inline floatv to_floats(storedv value) { return CONVERT(float, value); }
static inline storedv from_floats(floatv value) { return CONVERT(STORED_TYPE, value); }
#endif

// `real` is the type to compute in. It is half if the manifest defines NATIVE_HALF as 1, and otherwise float.
#if NATIVE_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#define REAL_TYPE half
typedef half real;
typedef VECTOR(half) realv;
static inline realv to_reals(storedv value) { return REINTERPRET(half, value); }
static inline storedv from_reals(realv value) { return REINTERPRET(ushort, value); }
#else
#define REAL_TYPE float
typedef float real;
typedef floatv realv;
static inline realv to_reals(storedv value) { return to_floats(value); }
static inline storedv from_reals(realv value) { return from_floats(value); }
#endif

static inline floatv load_floats(const global DATA_TYPE* address, int count) {
  return to_floats(load_stored(address, count));
}

static inline realv load_reals(const global DATA_TYPE* address, int count) {
  return to_reals(load_stored(address, count));
}
