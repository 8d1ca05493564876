// Finds the operands' rows, in the C that OpenCL and C++ share.
//
// An operand's `axes` has bit k set if it advances along dimension k of dst, and clear if it repeats.
#pragma once

#define MAX_RANK 6
#define EVERY_AXIS ((1 << MAX_RANK) - 1)

#ifdef __OPENCL_VERSION__
// The registers of a 64-bit division would halve a GPU's occupancy. The manifests limit the rows.
#define ROW_QUOTIENT(row, extent) ((uint)(row) / (uint)(extent))
#else
#define ROW_QUOTIENT(row, extent) ((row) / (extent))
#endif

// Gives the operand's row that feeds `row` of dst, whose dimensions are `extents`.
static inline long operand_row(long row, int axes, const long* extents) {
  // The usual cases need no division.
  if (axes >> 1 == EVERY_AXIS >> 1) return row;
  if (axes >> 1 == 0) return 0;
  long result = 0;
  long weight = 1;
#ifdef __OPENCL_VERSION__
// Otherwise a GPU keeps `extents` in memory.
#pragma unroll
#endif
  for (int axis = 1; axis < MAX_RANK; ++axis) {
    if (extents[axis] == 1 || axes >> axis == 0) continue;
    const long outer = ROW_QUOTIENT(row, extents[axis]);
    if ((axes >> axis & 1) != 0) {
      result += (row - outer * extents[axis]) * weight;
      weight *= extents[axis];
    }
    row = outer;
  }
  return result;
}
