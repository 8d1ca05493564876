// Converts between words of 8-bit elements and 32-bit lanes, without unpacking the bytes.
#pragma once

#include "storage_cl.h"

// A float's low bits hold any small integer that is added to this, which is cheaper than a conversion.
#define ROUNDING_BIAS 0x1.8p23f

static inline floatv less_zero_point(wordv words, int zero_point) {
#if VEC_SIZE < 4
  return REINTERPRET(float, CONVERT(int, words) + as_int(ROUNDING_BIAS)) - (ROUNDING_BIAS + zero_point);
#else
  JOIN(uint, SHORT_LANES) pairs;
  pairs.even = words;
  pairs.odd = words >> 16;
  // Each byte of a pair stays where it is, and goes into a float in which its lowest bit counts 1. A signed
  // byte gains 128 on the way. The exponents are taken from variables, since one instruction holds only one
  // constant.
  const uint gain = (DATA_TYPE)(-1) < 0 ? 128 : 0;
  const float low_zero = 0x1p23f + (float)(zero_point + (int)gain);
  const float high_zero = 0x1p15f + (float)(zero_point + (int)gain);
  floatv lanes;
  lanes.even =
      JOIN(as_float, SHORT_LANES)((pairs & 0xff) ^ (as_uint(low_zero) >> 16 << 16 | gain)) - low_zero;
  lanes.odd = JOIN(as_float, SHORT_LANES)((pairs & 0xff00) ^ (as_uint(high_zero) >> 16 << 16 | gain << 8)) -
              high_zero;
  return lanes;
#endif
}

static inline wordv low_bytes(intv lanes) {
#if VEC_SIZE < 4
  return CONVERT(STORED_TYPE, lanes);
#else
  const JOIN(uint, SHORT_LANES) pairs = JOIN(as_uint, SHORT_LANES)((lanes.even & 0xff) | lanes.odd << 8);
  return (pairs.even & 0xffff) | pairs.odd << 16;
#endif
}
