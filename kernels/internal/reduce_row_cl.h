// This header serves the kernels that reduce a row, and then write it.
//
// `width` work-items share a row, and take its vectors in turn. A work-group has LOCAL_X / width rows, so
// that short rows fill it too. A work-item loads a chunk of its vectors at a time. The first pass goes
// backwards, so the second finds its first chunk still in registers, and a row of up to
// LOCAL_X * KEPT * VEC_SIZE elements is read once.
//
// Each pass is built twice. With `is_aligned`, all vectors are whole and aligned, and no branch lies between
// the KEPT loads of a chunk. Without it, a chunk is one vector, which spares registers.
#pragma once

#include "streaming_cl.h"

// A work-item's part of a row. Past the last row it has no elements, but must still reach the barriers.
typedef struct {
  long index;
  int length;
  // It is a power of two.
  int width;
  int item;
} Row;

static inline Row find_row(long rows, int length, int width) {
  const long index = get_global_id(0) >> (31 - clz(width));
  return (Row){index, index < rows ? length : 0, width, get_local_id(0) & (width - 1)};
}

static inline bool has_aligned_vectors(Row row, const global DATA_TYPE* src, const global DATA_TYPE* other,
                                       const global DATA_TYPE* dst) {
  return row.length % VEC_SIZE == 0 && is_word_aligned(src) && is_word_aligned(other) && is_word_aligned(dst);
}

#define WITH_CONSTANT_ALIGNMENT(pass) \
  if (is_aligned) {                   \
    const bool is_aligned = true;     \
    pass;                             \
  } else {                            \
    const bool is_aligned = false;    \
    pass;                             \
  }
#define CHUNK_VECTORS (is_aligned ? KEPT : 1)
#define FOR_EACH_VECTOR(vector) FOR_EACH(vector, CHUNK_VECTORS)

// A step is the number of a vector among the work-item's. This is the first one of its last chunk.
ALWAYS_INLINE int last_chunk(Row row, bool is_aligned) {
  return ((uint)max(row.length - 1, 0) >> (31 - clz(row.width))) / (VEC_SIZE * CHUNK_VECTORS) * CHUNK_VECTORS;
}

// These give where the vector of a step starts, and how many elements it has.
static inline int column_at(Row row, int step) { return (step * row.width + row.item) * VEC_SIZE; }
static inline int count_at(Row row, int step) {
  return clamp(row.length - column_at(row, step), 0, VEC_SIZE);
}
static inline bool has_step(Row row, int step) { return column_at(row, step) < row.length; }

// Has `inside` in the lanes that lie within the row.
ALWAYS_INLINE floatv within_row(float inside, float outside, Row row, int step, bool is_aligned) {
  if (is_aligned) return has_step(row, step) ? inside : outside;
  return lane_numbers() < count_at(row, step) ? (floatv)inside : (floatv)outside;
}

// Lanes past the row's end are 0.
ALWAYS_INLINE floatv load_step(const global DATA_TYPE* elements, Row row, int step, bool is_aligned) {
  elements += column_at(row, step);
  if (!is_aligned) return load_floats(elements, count_at(row, step));
  wordv words = 0;
  if (has_step(row, step)) words = load_words(elements);
  return to_floats(unpack_words(words));
}

ALWAYS_INLINE void store_step(global DATA_TYPE* elements, floatv x, Row row, int step, bool is_aligned) {
  elements += column_at(row, step);
  if (!is_aligned) {
    store_stored(elements, from_floats(x), count_at(row, step));
  } else if (has_step(row, step)) {
    store_aligned(elements, from_floats(x));
  }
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

static inline float reduce_quad(Reduction reduction, float4 x) {
  return combine(reduction, combine(reduction, x.x, x.y), combine(reduction, x.z, x.w));
}

// Each stage has an array of its own, so that one reduction can follow another with no barrier between them.
typedef struct {
  float4 items[LOCAL_X / 4];
  float4 parts[LOCAL_X / 4];
} Scratch;

// Gives all of a row's work-items the reduction of their values. Two stages need fewer barriers than a tree.
ALWAYS_INLINE float reduce_row(Reduction reduction, float x, Row row, local Scratch* scratch) {
  const uint own = get_local_id(0);
  const uint first_quad = (own - row.item) / 4;
  ((local float*)scratch->items)[own] = x;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (row.item < 4) {
    float part = reduction == SUM ? 0.0f : -INFINITY;
    for (int quad = row.item; 4 * quad < row.width; quad += 4)
      part = combine(reduction, part, reduce_quad(reduction, scratch->items[first_quad + quad]));
    ((local float*)scratch->parts)[own] = part;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return reduce_quad(reduction, scratch->parts[first_quad]);
}
