// These are the one-dimensional transforms that go with ../winograd_output/transform.h, for a filter of three
// taps and for both back ends. The includer provides the vector type `realv`.
#pragma once

// A tile has TILE_W by TILE_W outputs, and is computed from SIDE by SIDE points.
#define SIDE (TILE_W + 2)

// Computes z = Bt d, from SIDE inputs to as many points.
static inline __attribute__((always_inline)) void transform_inputs(const realv* d, realv* z) {
#if TILE_W == 2
  z[0] = d[0] - d[2];
  z[1] = d[1] + d[2];
  z[2] = d[2] - d[1];
  z[3] = d[1] - d[3];
#else
  const realv even_one = d[4] - d[2] * 4.0F;
  const realv odd_one = d[3] - d[1] * 4.0F;
  const realv even_two = d[4] - d[2];
  const realv odd_two = d[3] - d[1];
  z[0] = even_two + (d[0] - d[2]) * 4.0F;
  z[1] = even_one + odd_one;
  z[2] = even_one - odd_one;
  z[3] = even_two + odd_two * 2.0F;
  z[4] = even_two - odd_two * 2.0F;
  z[5] = (d[5] - d[3]) - odd_two * 4.0F;
#endif
}

// Gives one point of G g.
static inline float transform_taps(float first, float second, float third, int point) {
  if (point == 0) return TILE_W == 2 ? first : first / 4;
  if (point == SIDE - 1) return third;
  const float odd = point % 2 == 1 ? second : -second;
  if (point > 2) return (first + 2 * odd + 4 * third) / 24;
  return (first + odd + third) / (TILE_W == 2 ? 2.0F : -6.0F);
}

// Gives one point of G g Gt, for the nine taps of a filter.
static inline float transform_filter(const float* taps, int point) {
  const int column = point % SIDE;
  return transform_taps(transform_taps(taps[0], taps[1], taps[2], column),
                        transform_taps(taps[3], taps[4], taps[5], column),
                        transform_taps(taps[6], taps[7], taps[8], column), point / SIDE);
}
