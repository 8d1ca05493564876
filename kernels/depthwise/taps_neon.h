// Clips a filter to the input, so that the loop over its taps has no tests.
#pragma once

#include "vector_neon.h"

// These are the taps along one axis that fall inside the input.
struct TapRange {
  int64_t begin = 0;
  int64_t end;

  NEON_INLINE TapRange(int64_t origin, int64_t taps, int64_t dilation, int64_t extent) : end(taps) {
    while (begin < end && origin + begin * dilation < 0) ++begin;
    while (begin < end && origin + (end - 1) * dilation >= extent) --end;
  }
};
