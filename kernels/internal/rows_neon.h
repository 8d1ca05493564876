// Streams rows of elements through an operation on whole registers, VEC_SIZE elements a step.
// Mark the entry [[gnu::flatten]], so that the operation is inlined into the loop.
#pragma once

#include "bf16_neon.h"
#include "row_pieces.h"

struct RowSource {
  const DATA_TYPE* address;
  // This is 1, or 0 to read the same kRegistersPerStep registers again and again.
  int64_t step = 1;
};

constexpr int64_t kRegisterLanes = kLanes<DATA_TYPE>;
// A step that is narrower than a register leaves its upper lanes idle.
constexpr int64_t kUsedLanes = VEC_SIZE < kRegisterLanes ? VEC_SIZE : kRegisterLanes;
constexpr int64_t kRegistersPerStep = VEC_SIZE / kUsedLanes;
static_assert(kRegistersPerStep * kUsedLanes == VEC_SIZE);

// Computes dst = operation(sources...) for `count` elements. dst may be one of the sources.
template <typename Operation, typename... Sources>
NEON_INLINE void map_row(const Operation& operation, DATA_TYPE* dst, int64_t count, Sources... sources) {
  for (const DATA_TYPE* const steps_end = dst + count / VEC_SIZE * VEC_SIZE; dst != steps_end;
       dst += VEC_SIZE) {
    // All loads come before any store, or possible aliasing would keep them from being paired.
    Register<DATA_TYPE> results[kRegistersPerStep];
#pragma GCC unroll 16
    for (int64_t index = 0; index < kRegistersPerStep; ++index) {
      results[index] = operation(load_vector(sources.address + index * kUsedLanes, kUsedLanes)...);
    }
#pragma GCC unroll 16
    for (int64_t index = 0; index < kRegistersPerStep; ++index) {
      store_vector(dst + index * kUsedLanes, results[index], kUsedLanes);
    }
    ((sources.address += sources.step * VEC_SIZE), ...);
  }
  const int64_t tail = count % VEC_SIZE;
  for (int64_t index = 0; index < tail; index += kRegisterLanes) {
    store_vector(dst + index, operation(load_vector(sources.address + index, tail - index)...), tail - index);
  }
}

#if defined(NATIVE_HALF) && NATIVE_HALF
constexpr bool kWidensHalves = false;
#else
constexpr bool kWidensHalves = sizeof(DATA_TYPE) == sizeof(float16_t);
#endif

// Runs `operation` on registers of floats. Those of 16 bits are widened unless NATIVE_HALF is 1.
template <typename Operation, typename... Registers>
NEON_INLINE auto in_working_precision(const Operation& operation, Registers... registers) {
  if constexpr (kWidensHalves) {
    return narrow_to<DATA_TYPE>(operation(widen_low(registers)...), operation(widen_high(registers)...));
  } else {
    return operation(registers...);
  }
}
