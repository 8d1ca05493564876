// LOGISTIC(T, x), for activation_cl.h.
#pragma once

#include "target_cl.h"

#if ON_CPU && !defined(cl_khr_fp16)

// A CPU has no instruction for exp, and the library's spends most of its time on cases that the clamp rules
// out. This is logistic() of math_neon.h, which explains the constants.
#define DEFINE_LOGISTIC(T, BITS)                                                        \
  static inline __attribute__((overloadable)) T logistic_of(T value) {                  \
    const T x = fmin(fmax(value, (T)(-88.0f)), (T)(20.0f));                             \
    const T biased = fma(x, (T)(1.44269502f), (T)(0x1.8p23f + 127));                    \
    const T rest = fma(biased - (0x1.8p23f + 127), (T)(-0.693147182f), x);              \
    const T high = (0.00829010829f * rest + 0.041899547f) * rest + 0.166676491f;        \
    const T curve = ((high * rest + 0.499991387f) * rest + 0.999999702f) * rest + 1.0f; \
    const T power = as_##T(as_##BITS(biased) << 23) * curve;                            \
    return power / (power + 1.0f);                                                      \
  }
DEFINE_LOGISTIC(float, uint)
DEFINE_LOGISTIC(float2, uint2)
DEFINE_LOGISTIC(float3, uint3)
DEFINE_LOGISTIC(float4, uint4)
DEFINE_LOGISTIC(float8, uint8)
DEFINE_LOGISTIC(float16, uint16)
#define LOGISTIC(T, x) logistic_of((T)(x))

#else
#define LOGISTIC(T, x) (T)(1.0f) / ((T)(1.0f) + exp(-x))
#endif
