// Loads and stores of VEC_SIZE elements of DATA_TYPE, at any element-aligned address.
//
// `count` is how many elements exist from `address` on. If it is less than VEC_SIZE, only those are
// touched, and the other lanes load as 0. Pass VEC_SIZE where there can be no tail.
#pragma once

#include "element_cl.h"
#include "words_cl.h"

#define VLOAD_HALF_NAME(lanes) vload_half##lanes
#define VSTORE_HALF_NAME(lanes) vstore_half##lanes##_rte

// A `count` from a 64-bit number of remaining elements.
static inline int lanes_within(long remaining) { return remaining < VEC_SIZE ? (int)remaining : VEC_SIZE; }

static inline storedv load_stored(const global DATA_TYPE* address, int count) {
  if (count >= VEC_SIZE && is_word_aligned(address)) return unpack_words(load_words(address));
  const global STORED_TYPE* elements = (const global STORED_TYPE*)address;
  if (count >= VEC_SIZE) return VLOAD(elements);
  STORED_TYPE lanes[VEC_SIZE];
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = lane < count ? elements[lane] : 0;
  return VLOAD(lanes);
}

static inline void store_stored(global DATA_TYPE* address, storedv value, int count) {
  if (count >= VEC_SIZE && is_word_aligned(address)) {
    store_words(address, pack_words(value));
    return;
  }
  global STORED_TYPE* elements = (global STORED_TYPE*)address;
  if (count >= VEC_SIZE) {
    VSTORE(value, elements);
    return;
  }
  STORED_TYPE lanes[VEC_SIZE];
  VSTORE(value, lanes);
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) {
    if (lane < count) elements[lane] = lanes[lane];
  }
}

// One element in every lane.
static inline storedv splat_stored(const global DATA_TYPE* address) {
  return (storedv)(*(const global STORED_TYPE*)address);
}

// PoCL's library converts eight halves at a time, and joins the results.
#if STORED_IS_HALF && IN_AVX512 && defined(__FLT16_MAX__)
#define HAS_WIDE_HALVES 1
typedef _Float16 wide_halves __attribute__((ext_vector_type(16)));
#else
#define HAS_WIDE_HALVES 0
#endif

static inline floatv to_floats(storedv value) {
#if HAS_WIDE_HALVES
  return __builtin_convertvector(__builtin_astype(value, wide_halves), floatv);
#elif STORED_IS_HALF
  return EXPANDED(VLOAD_HALF_NAME, VEC_SUFFIX)(0, (const private half*)&value);
#else
  return CONVERT(float, value);
#endif
}

// For f32 and f16; quantized_cl.h rounds to the 8-bit types.
static inline storedv from_floats(floatv value) {
#if HAS_WIDE_HALVES
  return __builtin_astype(__builtin_convertvector(value, wide_halves), storedv);
#elif STORED_IS_HALF
  storedv bits;
  EXPANDED(VSTORE_HALF_NAME, VEC_SUFFIX)(value, 0, (private half*)&bits);
  return bits;
#else
  return CONVERT(STORED_TYPE, value);
#endif
}

static inline floatv load_floats(const global DATA_TYPE* address, int count) {
  return to_floats(load_stored(address, count));
}

static inline void store_floats(global DATA_TYPE* address, floatv value, int count) {
  store_stored(address, from_floats(value), count);
}

static inline float load_float(const global DATA_TYPE* address) {
#if STORED_IS_HALF
  return vload_half(0, address);
#else
  return *address;
#endif
}

static inline void store_float(global DATA_TYPE* address, float value) {
#if STORED_IS_HALF
  vstore_half_rte(value, 0, address);
#else
  *address = value;
#endif
}

// `real` is the type to compute in: half if the manifest defines NATIVE_HALF as 1, else float.
// One source written in these terms serves both kinds of kernel.
#if defined(NATIVE_HALF) && NATIVE_HALF
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
typedef half real;
typedef VECTOR(half) realv;
static inline realv to_reals(storedv value) { return REINTERPRET(half, value); }
static inline storedv from_reals(realv value) { return REINTERPRET(ushort, value); }
#else
typedef float real;
typedef floatv realv;
static inline realv to_reals(storedv value) { return to_floats(value); }
static inline storedv from_reals(realv value) { return from_floats(value); }
#endif

static inline realv load_reals(const global DATA_TYPE* address, int count) {
  return to_reals(load_stored(address, count));
}

static inline void store_reals(global DATA_TYPE* address, realv value, int count) {
  store_stored(address, from_reals(value), count);
}

// The address `bytes` further on, for a tensor's offset and strides.
#define AT_BYTES(pointer, bytes) ((global DATA_TYPE*)((global uchar*)(pointer) + (bytes)))
