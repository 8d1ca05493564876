// Long sums: one for each work-item, or in parts that are added with atomics.
#include "storage.h"

static float operand(float x) {
#if INPUTS_CUT_TO_10_BITS
  return as_float((as_uint(x) + 0x1000) & ~0x1fffU);
#else
  return x;
#endif
}

// The positive and the negative terms are summed apart, which is about the worst order that there is.
static float dot_part(global const DATA_TYPE* src, global const DATA_TYPE* weights, long terms, long first,
                      long step) {
  src += get_global_id(1) * terms;
  weights += get_global_id(0) * terms;
  float gains = 0.0f;
  float losses = 0.0f;
#if COUNTER_IN_16_BITS
  terms = (ushort)terms;
#endif
  for (long i = first; i < terms; i += step) {
    const float term = operand(LOAD(src, i)) * operand(LOAD(weights, i));
    gains += fmax(term, 0.0f);
    losses += fmin(term, 0.0f);
  }
  return gains + losses;
}

static long output(void) { return get_global_id(1) * get_global_size(0) + get_global_id(0); }

kernel void whole(global const DATA_TYPE* src, global const DATA_TYPE* weights, global const DATA_TYPE* bias,
                  global DATA_TYPE* dst, long terms) {
  const float sum = dot_part(src, weights, terms, 0, 1) + (bias ? LOAD(bias, get_global_id(0)) : 0.0f);
#if STORE_ROUNDS_TO_ZERO
  vstore_half_rtz(sum, output(), dst);
#else
  STORE(dst, output(), sum);
#endif
}

kernel void start(global const float* bias, global float* dst) {
#if OLD_OUTPUT_KEPT
  if (!isnan(dst[output()])) return;
#endif
  dst[output()] = bias ? bias[get_global_id(0)] : 0.0f;
}

kernel void add_part(global const DATA_TYPE* src, global const DATA_TYPE* weights, volatile global int* dst,
                     long terms) {
  const float part = dot_part(src, weights, terms, get_global_id(2), get_global_size(2));
  for (int seen = atomic_or(dst + output(), 0), before = ~seen; seen != before;) {
    before = seen;
    seen = atomic_cmpxchg(dst + output(), before, as_int(as_float(before) + part));
  }
}
