// This is the one-dimensional output transform, for both back ends. The includer provides the vector type
// `realv` and plus_times(sum, x, factor). Opposite interpolation points share their sum and their difference.
#pragma once

#define OUTPUTS (TILE_W > TILE_H ? TILE_W : TILE_H)
#define POINTS (OUTPUTS + TAPS - 1)
#define IS_2D (TILE_W > 1 && TILE_H > 1)
#define TILE_POINTS (IS_2D ? POINTS * POINTS : POINTS)
// Every output takes this point with a weight of 1.
#define UNIT_POINT (TAPS == 7 ? 2 : 1)

// Computes y = At z, from POINTS values to OUTPUTS.
static inline __attribute__((always_inline)) void transform(const realv* z, realv* y) {
#if TAPS == 7
  y[0] = (z[0] + (z[1] + z[2])) + ((z[3] + z[4]) + (z[5] + z[6]));
  y[1] = plus_times(plus_times((z[2] - z[1]) + z[7], z[4] - z[3], 2.0F), z[6] - z[5], 3.0F);
#elif OUTPUTS == 2
  y[0] = z[0] + (z[1] + z[2]);
  y[1] = (z[1] - z[2]) - z[3];
#else
  const realv even_one = z[1] + z[2];
  const realv odd_one = z[1] - z[2];
  const realv even_two = z[3] + z[4];
  const realv odd_two = z[3] - z[4];
  y[0] = (z[0] + even_one) + even_two;
  y[3] = plus_times(odd_one + z[POINTS - 1], odd_two, 8.0F);
  y[1] = plus_times(odd_one, odd_two, 2.0F);
  y[2] = plus_times(even_one, even_two, 4.0F);
#if TAPS == 5
  const realv even_half = z[5] + z[6];
  const realv odd_half = z[5] - z[6];
  y[0] = plus_times(y[0], even_half, 8.0F);
  y[1] = plus_times(y[1], odd_half, 4.0F);
  y[2] = plus_times(y[2], even_half, 2.0F);
  y[3] = y[3] + odd_half;
#endif
#endif
}
