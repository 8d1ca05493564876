// Loads and stores at any element-aligned address.
//
// The forms with `count` are for tails. It is how many elements exist from `address` on: only those are
// touched, and the other lanes load as 0. It may be negative, or more than the vector holds.
#pragma once

#include "vector_neon.h"

// The 16-byte vector of each element type.
float32x4_t register_of(float);
float16x8_t register_of(float16_t);
uint8x16_t register_of(uint8_t);
int8x16_t register_of(int8_t);
uint16x8_t register_of(uint16_t);
int16x8_t register_of(int16_t);
int32x4_t register_of(int32_t);
template <typename Element>
using Register = decltype(register_of(Element{}));

template <typename Element>
constexpr int kLanes = 16 / sizeof(Element);

template <typename To, typename From>
NEON_INLINE To bits_as(From value) {
  return __builtin_bit_cast(To, value);
}

// Any scalar or vector type, such as load_as<int8x8_t>(address).
template <typename Value>
NEON_INLINE Value load_as(const void* address) {
  Value value;
  __builtin_memcpy(&value, address, sizeof(value));
  return value;
}

template <typename Element, typename Value>
NEON_INLINE void store_vector(Element* address, Value value) {
  // GCC pairs these stores into STP, but not those of memcpy.
  struct [[gnu::packed, gnu::may_alias]] Unaligned {
    Value value;
  };
  reinterpret_cast<Unaligned*>(address)->value = value;
}

template <typename Element>
NEON_INLINE Register<Element> load_vector(const Element* address) {
  return load_as<Register<Element>>(address);
}

// Fewer than 8 bytes, in pieces of 4, 2 and 1.
NEON_INLINE uint64_t load_few_bytes(const uint8_t* address, uint64_t bytes) {
  uint64_t word = (bytes & 1) != 0 ? address[bytes & 6] : 0;
  if ((bytes & 2) != 0) word = word << 16 | load_as<uint16_t>(address + (bytes & 4));
  if ((bytes & 4) != 0) word = word << 32 | load_as<uint32_t>(address);
  return word;
}

NEON_INLINE void store_few_bytes(uint8_t* address, uint64_t word, uint64_t bytes) {
  if ((bytes & 4) != 0) {
    store_vector(address, static_cast<uint32_t>(word));
    word >>= 32;
  }
  if ((bytes & 2) != 0) {
    store_vector(address + (bytes & 4), static_cast<uint16_t>(word));
    word >>= 16;
  }
  if ((bytes & 1) != 0) address[bytes & 6] = static_cast<uint8_t>(word);
}

template <typename Element>
NEON_INLINE Register<Element> load_vector(const Element* address, int64_t count) {
  if (count >= kLanes<Element>) return load_vector(address);
  const uint64_t bytes = count > 0 ? count * sizeof(Element) : 0;
  const auto* first = reinterpret_cast<const uint8_t*>(address);
  const uint64x1_t rest = vcreate_u64(load_few_bytes(first + (bytes & 8), bytes & 7));
  return bits_as<Register<Element>>(bytes >= 8 ? vcombine_u64(load_as<uint64x1_t>(first), rest)
                                               : vcombine_u64(rest, vdup_n_u64(0)));
}

// `value` has 8 or 16 bytes.
template <typename Element, typename Vector>
NEON_INLINE void store_vector(Element* address, Vector value, int64_t count) {
  const uint64_t bytes = count > 0 ? count * sizeof(Element) : 0;
  auto* first = reinterpret_cast<uint8_t*>(address);
  if (bytes >= sizeof(value)) {
    store_vector(address, value);
  } else if constexpr (sizeof(value) == 8) {
    store_few_bytes(first, bits_as<uint64_t>(value), bytes);
  } else {
    const auto words = bits_as<uint64x2_t>(value);
    if (bytes >= 8) store_vector(first, vget_low_u64(words));
    store_few_bytes(first + (bytes & 8), bytes >= 8 ? vgetq_lane_u64(words, 1) : vgetq_lane_u64(words, 0),
                    bytes & 7);
  }
}

// Four elements of f32 or f16, as floats.
NEON_INLINE float32x4_t load_floats(const float* address, int64_t count = 4) {
  return load_vector(address, count);
}
NEON_INLINE float32x4_t load_floats(const float16_t* address, int64_t count = 4) {
  return count >= 4 ? vcvt_f32_f16(load_as<float16x4_t>(address)) : widen_low(load_vector(address, count));
}
NEON_INLINE void store_floats(float* address, float32x4_t value, int64_t count = 4) {
  store_vector(address, value, count);
}
NEON_INLINE void store_floats(float16_t* address, float32x4_t value, int64_t count = 4) {
  store_vector(address, vcvt_f16_f32(value), count);
}

// The address `bytes` further on, for a tensor's offset and strides.
template <typename Element>
NEON_INLINE Element* at_bytes(Element* address, int64_t bytes) {
  return reinterpret_cast<Element*>(reinterpret_cast<char*>(address) + bytes);
}
template <typename Element>
NEON_INLINE const Element* at_bytes(const Element* address, int64_t bytes) {
  return reinterpret_cast<const Element*>(reinterpret_cast<const char*>(address) + bytes);
}
