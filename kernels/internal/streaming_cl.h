// This header serves the kernels that only stream through memory. Each work-item takes VEC_SIZE elements.
//
// Such a kernel has two paths. Nearly all work-items have a whole, aligned vector of a dense tensor, and run
// code with no further branch. The others find their Span, and use load_span and store_span.
#pragma once

#include "storage_cl.h"

// Gives the address `bytes` further on, for a tensor's offset and strides.
static inline global DATA_TYPE* at_bytes(const global DATA_TYPE* address, long bytes) {
  return (global DATA_TYPE*)((global uchar*)address + bytes);
}

// Tells whether a row of this length has VEC_SIZE elements from get_global_id(0) * VEC_SIZE on.
static inline bool has_whole_vector(long length) { return get_global_id(0) < (ulong)length / VEC_SIZE; }

// A work-item's elements start at `column` of `row`. If `count` is not positive, it has none.
typedef struct {
  long row;
  long column;
  int count;
} Span;

// The launch has ceil_div(row_length, VEC_SIZE) work-items for each row. A dense tensor is passed as a single
// row, which needs no division.
static inline Span find_span(long row_length, long rows) {
  const ulong item = get_global_id(0);
  Span span = {0, item * VEC_SIZE, 0};
  if (rows > 1) {
    const ulong items_per_row = ((ulong)row_length + VEC_SIZE - 1) / VEC_SIZE;
    span.row = item / items_per_row;
    span.column = (item - span.row * items_per_row) * VEC_SIZE;
  }
  if (span.row < rows) span.count = lanes_within(row_length - span.column);
  return span;
}

// An 8-bit element q stands for scale * (q - zero_point). An output is clamped to `low` and `high`, which are
// in stored units. floats ignore all of this.
typedef struct {
  float scale;
  int zero_point;
} InputQuantization;

typedef struct {
  float inverse_scale;
  int zero_point, low, high;
} OutputQuantization;

#if STORED_BYTES == 1
#include "bytes_cl.h"

static inline realv decode(wordv words, InputQuantization from) {
  return less_zero_point(words, from.zero_point) * from.scale;
}

// This rounds to nearest. As integers, floats keep their order against a positive bound, and need no test
// for NaN.
static inline wordv encode(realv value, OutputQuantization to) {
  const intv bits = REINTERPRET(int, value* to.inverse_scale + (ROUNDING_BIAS + (float)to.zero_point));
  return low_bytes(min(max(bits, as_int(ROUNDING_BIAS) + to.low), as_int(ROUNDING_BIAS) + to.high));
}
#else
static inline realv decode(wordv words, InputQuantization from) { return to_reals(unpack_words(words)); }
static inline wordv encode(realv value, OutputQuantization to) { return pack_words(from_reals(value)); }
#endif

// A kernel with coefficients for each channel walks the tensor as one row, in any layout, so that its
// accesses stay whole and aligned whatever the extents. Element i has channel i / run % channels.
//
// `prepare` fills a table with one column for each coefficient. A column repeats the tensor's pattern of
// channels, with runs cut down to VEC_SIZE, so the coefficients of any vector lie side by side in it. It
// takes at most channels * min(run, VEC_SIZE) + 2 * VEC_SIZE entries.
typedef struct {
  const global real* entries;
  // Each inverse is floor((2^32 - 1) / divisor). The tensor has at most 4e9 elements.
  uint channels, channels_inverse, run, run_inverse;
} ChannelTable;

// Such a kernel may cut the tensor into PARTS parts that have the same pattern of channels. A work-item takes
// the same elements of each, so it finds its coefficients once, and a GPU has more loads in flight.
#ifndef PARTS
#define PARTS 1
#endif

// If this holds and the first part is aligned, so are the others. The general path takes one part at a time,
// since it needs many registers.
static inline bool has_whole_vector_in_each_part(long part_size) {
  return has_whole_vector(part_size) && (PARTS == 1 || part_size % VEC_SIZE == 0);
}

static inline uint kept_run(uint run) { return min(run, (uint)VEC_SIZE); }

// A column holds whole vectors, so that all are aligned alike.
static inline size_t column_length(uint channels, uint run) {
  return (channels * kept_run(run) / VEC_SIZE + 2) * VEC_SIZE;
}

static inline uint channel_of_entry(uint entry, uint channels, uint run) {
  return entry / kept_run(run) % channels;
}

// The estimate is short by at most 1. PoCL would build mul_hi from 16-bit products.
static inline uint quotient_of(uint dividend, uint divisor, uint inverse) {
  const uint estimate = (ulong)dividend * inverse >> 32;
  return estimate + (dividend - estimate * divisor >= divisor);
}

static inline bool has_aligned_entries(ChannelTable table) {
  return (table.run == 1 ? table.channels : table.run) % VEC_SIZE == 0;
}

typedef struct {
  realv first;
  realv last;
} Coefficients;

// Loads the coefficients of the VEC_SIZE elements from `index` on, from a table of one or two columns.
ALWAYS_INLINE Coefficients load_coefficients(ChannelTable table, int columns, uint index) {
  const uint run = table.run;
  const uint runs = run == 1 ? index : quotient_of(index, run, table.run_inverse);
  const uint channel = runs - quotient_of(runs, table.channels, table.channels_inverse) * table.channels;
  const uint entry = run == 1 ? channel : (channel + 1) * kept_run(run) - kept_run((runs + 1) * run - index);
  const global real* first = table.entries + entry;
  const global real* last = first + (columns - 1) * column_length(table.channels, run);
  // One test serves both columns, so that a GPU has their loads in flight together.
  if (has_aligned_entries(table) || (size_t)first % sizeof(realv) == 0)
    return (Coefficients){*(const global realv*)first, *(const global realv*)last};
  return (Coefficients){VLOAD(first), VLOAD(last)};
}

// A kernel of one input and one output defines TABLE_COLUMNS before it includes this, and map_vector after.
#ifdef TABLE_COLUMNS
ALWAYS_INLINE storedv map_vector(storedv value, Coefficients coefficients);

// Computes dst = map_vector(src, coefficients). The flag keeps unaligned entries off the fast path.
ALWAYS_INLINE void map_by_channel(const global DATA_TYPE* src, global DATA_TYPE* dst, long part_size,
                                  ChannelTable table, bool needs_aligned_entries) {
  if (has_whole_vector_in_each_part(part_size) && (!needs_aligned_entries || has_aligned_entries(table)) &&
      is_word_aligned(src) && is_word_aligned(dst)) {
    const long first = get_global_id(0) * VEC_SIZE;
    storedv values[PARTS];
#pragma unroll
    for (int part = 0; part < PARTS; ++part) values[part] = load_aligned(src + part * part_size + first);
    const Coefficients coefficients = load_coefficients(table, TABLE_COLUMNS, first);
#pragma unroll
    for (int part = 0; part < PARTS; ++part)
      store_aligned(dst + part * part_size + first, map_vector(values[part], coefficients));
  } else {
    const Span span = find_span(part_size, 1);
    if (span.count > 0) {
#pragma unroll 1
      for (long part = 0; part < PARTS; ++part) {
        const long index = part * part_size + span.column;
        const storedv value = load_stored(src + index, span.count);
        const Coefficients coefficients = load_coefficients(table, TABLE_COLUMNS, span.column);
        store_stored(dst + index, map_vector(value, coefficients), span.count);
      }
    }
  }
}
#endif
