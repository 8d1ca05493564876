// Loads and stores f32, f16 and bf16 as floats, with no extension.
//
// `type` is the tensor's type as the harness names it, such as DATA_TYPE or WEIGHTS_TYPE, where ushort stands
// for bf16. `address` points at an element in global memory. Stores round to nearest, ties to even.
#pragma once

#ifndef VEC_SIZE
#define VEC_SIZE 1
#endif
#include "vector_cl.h"

#define LOAD_FLOAT(type, address) JOIN(load_one_, type)(address)
#define STORE_FLOAT(type, address, value) JOIN(store_one_, type)(address, value)
// These move VEC_SIZE elements, as a floatv.
#define LOAD_FLOATS(type, address) JOIN(load_all_, type)(address)
#define STORE_FLOATS(type, address, value) JOIN(store_all_, type)(address, value)

// The bits of a float, with the nearest bf16 in their upper half. Rounding could carry a NaN out of its
// range.
#define ROUNDED_TO_BF16(bits) \
  ((bits) << 1 > 0xff000000U ? (bits) | 0x400000U : (bits) + 0x7fffU + ((bits) >> 16 & 1U))

static inline floatv bf16_to_floats(VECTOR(ushort) bits) {
  return REINTERPRET(float, CONVERT(uint, bits) << 16);
}
static inline VECTOR(ushort) floats_to_bf16(floatv value) {
  return CONVERT(ushort, ROUNDED_TO_BF16(REINTERPRET(uint, value)) >> 16);
}

static inline float load_one_float(const global float* address) { return *address; }
static inline float load_one_half(const global half* address) { return vload_half(0, address); }
static inline float load_one_ushort(const global ushort* address) { return as_float((uint)*address << 16); }

static inline void store_one_float(global float* address, float value) { *address = value; }
static inline void store_one_half(global half* address, float value) { vstore_half_rte(value, 0, address); }
static inline void store_one_ushort(global ushort* address, float value) {
  *address = (ushort)(ROUNDED_TO_BF16(as_uint(value)) >> 16);
}

static inline floatv load_all_float(const global float* address) { return VLOAD(address); }
static inline floatv load_all_half(const global half* address) {
  const VECTOR(ushort) bits = VLOAD((const global ushort*)address);
  return JOIN(vload_half, VEC_SUFFIX)(0, (const private half*)&bits);
}
static inline floatv load_all_ushort(const global ushort* address) { return bf16_to_floats(VLOAD(address)); }

static inline void store_all_float(global float* address, floatv value) { VSTORE(value, address); }
static inline void store_all_half(global half* address, floatv value) {
  VECTOR(ushort) bits;
  JOIN(JOIN(vstore_half, VEC_SUFFIX), _rte)(value, 0, (private half*)&bits);
  VSTORE(bits, (global ushort*)address);
}
static inline void store_all_ushort(global ushort* address, floatv value) {
  VSTORE(floats_to_bf16(value), address);
}
