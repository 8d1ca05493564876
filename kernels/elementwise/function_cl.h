// Computes f(function(left, right)), where the manifest's FUNCTION_ macros select the function. The 8-bit
// quantized types are computed in float. For them and the integer types, f is the clamp to out_min and
// out_max, and the manifest fixes the activation's macros, so that all clamps share a build.
#pragma once

#include "../internal/streaming_cl.h"
#include "activation_cl.h"

#if INTEGER
#include "integer_cl.h"
#endif

static inline realv combine_reals(realv left, realv right) {
#if FUNCTION_ADD
  return left + right;
#elif FUNCTION_SUB
  return left - right;
#elif FUNCTION_MUL
  return left * right;
#elif FUNCTION_DIV
  return left / right;
#elif FUNCTION_MIN
  return fmin(left, right);
#elif FUNCTION_MAX
  return fmax(left, right);
#elif FUNCTION_SQUARED_DIFF
  return (left - right) * (left - right);
#elif FUNCTION_POW
  return pow(left, right);
#elif FUNCTION_PRELU
  return left > (realv)(0.0f) ? left : left * right;
#else
#error "no function is selected"
#endif
}

// The quantized types are decoded as soon as they are loaded, and the others stay as they are stored. Each
// order takes the fewest registers on a GPU.
#if STORED_BYTES == 1 && !INTEGER
typedef floatv operandv;
static inline operandv to_operand(wordv words, InputQuantization from) { return decode(words, from); }
#else
typedef storedv operandv;
static inline operandv to_operand(wordv words, InputQuantization from) { return unpack_words(words); }
#endif

ALWAYS_INLINE wordv combined(operandv left, operandv right, OutputQuantization to) {
#if INTEGER
  return pack_words(
      clamp(combine_integers(left, right), (storedv)((STORED_TYPE)to.low), (storedv)((STORED_TYPE)to.high)));
#elif STORED_BYTES == 1
  return encode(combine_reals(left, right), to);
#else
  const realv x = combine_reals(to_reals(left), to_reals(right));
  return encode(ACTIVATE(realv, x), to);
#endif
}

#define QUANTIZATION_PARAMETERS                                                                      \
  float lhs_scale, int lhs_zero_point, float rhs_scale, int rhs_zero_point, float dst_inverse_scale, \
      int dst_zero_point, int out_min, int out_max
