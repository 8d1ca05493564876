// Two things that kernels do with addresses.
#pragma once

#include "vector_neon.h"

// Hides how an address came about. Otherwise GCC keeps a pointer for each access of an unrolled loop, and
// may start all the loads at once.
template <typename Element>
NEON_INLINE Element* opaque(Element* address) {
  asm volatile("" : "+r"(address));
  return address;
}

// Scratch memory need not be aligned, so a manifest asks for 15 bytes more than its records take.
template <typename Record>
NEON_INLINE Record* aligned_records(uint8_t* scratch) {
  return reinterpret_cast<Record*>(scratch + -reinterpret_cast<uintptr_t>(scratch) % alignof(Record));
}
