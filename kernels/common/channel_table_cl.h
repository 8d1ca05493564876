// Per-channel coefficients for a kernel that walks a dense tensor as one row, in any layout, so that its
// accesses stay whole and aligned whatever the extents. Element i has channel i / run % channels.
//
// `prepare` fills a table with one column for each coefficient. A column repeats the tensor's pattern of
// channels, with runs cut down to VEC_SIZE, so the coefficients of any vector lie side by side in it.
// A column takes at most channels * min(run, VEC_SIZE) + 2 * VEC_SIZE entries of `real`.
#pragma once

#include "storage_cl.h"

// Each inverse is floor((2^32 - 1) / divisor). The tensor has at most 4e9 elements.
#define CHANNEL_TABLE_PARAMETERS \
  const global real *restrict table, uint channels, uint channels_inverse, uint run, uint run_inverse
#define CHANNEL_TABLE_ARGUMENTS table, channels, channels_inverse, run, run_inverse

static inline uint kept_run(uint run) { return min(run, (uint)VEC_SIZE); }

// Whole vectors, so that every column is aligned alike.
static inline size_t column_length(uint channels, uint run) {
  return (channels * kept_run(run) / VEC_SIZE + 2) * VEC_SIZE;
}

// For `prepare`, which has a work-item for each entry of a column. Negative past the column's end.
static inline long channel_to_fill(uint channels, uint run) {
  if (get_global_id(0) >= column_length(channels, run)) return -1;
  return (uint)get_global_id(0) / kept_run(run) % channels;
}

static inline void fill_entry(global real* table, uint channels, uint run, int column, float value) {
  table[column * column_length(channels, run) + get_global_id(0)] = (real)value;
}

#if ON_CPU

// PoCL builds mul_hi from 16-bit products, and moves a uint2 through vector registers.
static inline uint quotient_of(uint dividend, uint divisor, uint inverse) {
  const uint estimate = (ulong)dividend * inverse >> 32;
  return estimate + (dividend - estimate * divisor >= divisor);
}

static inline realv load_column(CHANNEL_TABLE_PARAMETERS, int column, uint index) {
  const uint runs = run == 1 ? index : quotient_of(index, run, run_inverse);
  const uint channel = runs - quotient_of(runs, channels, channels_inverse) * channels;
  const uint entry = run == 1 ? channel : (channel + 1) * kept_run(run) - kept_run((runs + 1) * run - index);
  return VLOAD(table + column * column_length(channels, run) + entry);
}

#else

// The quotient in x and the remainder in y. The estimate is short by at most 1.
static inline uint2 divide_by_inverse(uint dividend, uint divisor, uint inverse) {
  const uint estimate = mul_hi(dividend, inverse);
  const uint rest = dividend - estimate * divisor;
  return rest < divisor ? (uint2)(estimate, rest) : (uint2)(estimate + 1, rest - divisor);
}

// The coefficients of the VEC_SIZE elements from `index` on.
static inline realv load_column(CHANNEL_TABLE_PARAMETERS, int column, uint index) {
  const uint2 runs = divide_by_inverse(index, run, run_inverse);
  const uint channel = divide_by_inverse(runs.x, channels, channels_inverse).y;
  const uint entry = (channel + 1) * kept_run(run) - kept_run(run - runs.y);
  const global real* entries = table + column * column_length(channels, run) + entry;
  if ((size_t)entries % sizeof(realv) == 0) return *(const global realv*)entries;
  return VLOAD(entries);
}

#endif
