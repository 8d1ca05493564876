// This header serves the kernels that reduce a row, and then write it.
//
// `width` work-items share a row, and take its vectors in turn. A work-group has LOCAL_X / width rows, so
// that short rows fill it too. Each work-item keeps its first KEPT vectors in registers, so a row of up to
// LOCAL_X * KEPT * VEC_SIZE elements is read once. The rest of a longer row is read twice.
#pragma once

#include "streaming_cl.h"

// A work-item's part of a row. Past the last row it has no elements, but must still reach the barriers.
typedef struct {
  long index;
  long length;
  int width;
  int item;
} Row;

// `width` is a power of two.
static inline Row find_row(long rows, long length, int width) {
  const long index = get_global_id(0) >> (31 - clz(width));
  return (Row){index, index < rows ? length : 0, width, get_local_id(0) & (width - 1)};
}

// These give where the work-item's vector number `step` starts, and how many elements it has.
static inline long column_at(Row row, long step) { return (step * row.width + row.item) * VEC_SIZE; }
static inline int count_at(Row row, long step) { return lanes_within(row.length - column_at(row, step)); }

// Replaces the lanes from `count` on.
static inline floatv padded(floatv x, int count, float padding) {
  return lane_numbers() < count ? x : (floatv)padding;
}

typedef enum { SUM, MAXIMUM } Reduction;

static inline float combine(Reduction reduction, float left, float right) {
  return reduction == SUM ? left + right : fmax(left, right);
}

static inline float reduce_lanes(Reduction reduction, floatv x) {
  float lanes[VEC_SIZE];
  VSTORE(x, lanes);
#pragma unroll
  for (int lane = 1; lane < VEC_SIZE; ++lane) lanes[0] = combine(reduction, lanes[0], lanes[lane]);
  return lanes[0];
}

// Each stage has an array of its own, so that one reduction can follow another with no barrier between them.
typedef struct {
  float items[LOCAL_X];
  float parts[LOCAL_X];
} Scratch;

// Gives all of a row's work-items the reduction of their vectors. Two stages need fewer barriers than a tree.
ALWAYS_INLINE float reduce_row(Reduction reduction, floatv x, Row row, local Scratch* scratch) {
  const int first = get_local_id(0) - row.item;
  const int parts = min(row.width, 8);
  float result = reduce_lanes(reduction, x);
  scratch->items[first + row.item] = result;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (row.item < parts) {
    for (int item = row.item + parts; item < row.width; item += parts)
      result = combine(reduction, result, scratch->items[first + item]);
    scratch->parts[first + row.item] = result;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  result = scratch->parts[first];
  for (int part = 1; part < parts; ++part) result = combine(reduction, result, scratch->parts[first + part]);
  return result;
}
