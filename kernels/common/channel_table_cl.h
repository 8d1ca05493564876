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

// The estimate is short by at most 1. PoCL would build mul_hi from 16-bit products.
static inline uint quotient_of(uint dividend, uint divisor, uint inverse) {
  const uint estimate = (ulong)dividend * inverse >> 32;
  return estimate + (dividend - estimate * divisor >= divisor);
}

// Where the first column has the coefficients of the VEC_SIZE elements from `index` on.
static inline const global real* entries_for(CHANNEL_TABLE_PARAMETERS, uint index) {
  const uint runs = run == 1 ? index : quotient_of(index, run, run_inverse);
  const uint channel = runs - quotient_of(runs, channels, channels_inverse) * channels;
  return table + (run == 1 ? channel : (channel + 1) * kept_run(run) - kept_run((runs + 1) * run - index));
}

// Whether every vector's entries are aligned, or need not be.
static inline bool has_plain_entries(uint channels, uint run) {
  return ON_CPU || (run == 1 ? channels : run) % VEC_SIZE == 0;
}

typedef struct {
  realv first;
  realv second;
} Coefficients;

// One test of alignment serves both columns, so that a GPU has their loads in flight together.
static inline __attribute__((always_inline)) Coefficients load_columns(CHANNEL_TABLE_PARAMETERS, uint index,
                                                                       int columns) {
  const global real* first = entries_for(CHANNEL_TABLE_ARGUMENTS, index);
  const global real* second = first + (columns - 1) * column_length(channels, run);
  if (!ON_CPU && (has_plain_entries(channels, run) || (size_t)first % sizeof(realv) == 0))
    return (Coefficients){*(const global realv*)first, *(const global realv*)second};
  return (Coefficients){VLOAD(first), VLOAD(second)};
}
