// realv is the vector to compute in: eight halves if the manifest defines NATIVE_HALF as 1, and otherwise
// four floats. `count` is as in storage_neon.h.
#pragma once

#include "bf16_neon.h"

#if defined(NATIVE_HALF) && NATIVE_HALF
using realv = float16x8_t;
NEON_INLINE realv load_reals(const float16_t* address, int64_t count = 8) {
  return load_vector(address, count);
}
NEON_INLINE void store_reals(float16_t* address, realv value, int64_t count = 8) {
  store_vector(address, value, count);
}
#else
using realv = float32x4_t;
template <typename Element>
NEON_INLINE realv load_reals(const Element* address, int64_t count = 4) {
  return load_floats(address, count);
}
template <typename Element>
NEON_INLINE void store_reals(Element* address, realv value, int64_t count = 4) {
  store_floats(address, value, count);
}
#endif

constexpr int64_t kRealLanes = sizeof(realv) / sizeof(realv{}[0]);

NEON_INLINE realv splat_real(float value) { return splat_like(realv{}, value); }
