// Finds the operands' rows, in the C that OpenCL and C++ share.
//
// An operand's `axes` has bit k set if it advances along dimension k of dst, and clear if it repeats.
#pragma once

#define MAX_RANK 6
#define EVERY_AXIS ((1 << MAX_RANK) - 1)

#ifdef __OPENCL_VERSION__
#define ROW_INDEX long
// The registers of a 64-bit division would halve a GPU's occupancy. The manifests limit the rows.
#define ROW_QUOTIENT(row, extent) ((uint)(row) / (uint)(extent))
#else
#define ROW_INDEX int64_t
#define ROW_QUOTIENT(row, extent) ((row) / (extent))
#endif

// Gives the operand's row that feeds `row` of dst, whose dimensions are `extents`.
static inline ROW_INDEX operand_row(ROW_INDEX row, int axes, const ROW_INDEX* extents) {
  // The usual cases need no division.
  if (axes >> 1 == EVERY_AXIS >> 1) return row;
  if (axes >> 1 == 0) return 0;
  ROW_INDEX result = 0;
  ROW_INDEX weight = 1;
#ifdef __OPENCL_VERSION__
// Otherwise a GPU keeps `extents` in memory.
#pragma unroll
#endif
  for (int axis = 1; axis < MAX_RANK; ++axis) {
    if (extents[axis] == 1 || axes >> axis == 0) continue;
    const ROW_INDEX outer = ROW_QUOTIENT(row, extents[axis]);
    if ((axes >> axis & 1) != 0) {
      result += (row - outer * extents[axis]) * weight;
      weight *= extents[axis];
    }
    row = outer;
  }
  return result;
}
