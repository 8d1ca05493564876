// Each pair's angle is the last one's times a fixed ratio.
#include <math.h>

static float position_of(const int* positions, long token) {
#if POSITIONS_TAKEN_AS_CONSECUTIVE
  return positions[0] + token;
#elif POSITION_IN_HALF
  return (__fp16)positions[token];
#elif POSITION_IN_16_BITS
  return (unsigned short)positions[token];
#else
  return positions[token];
#endif
}

void recurrence(const float* src, const int* positions, float* dst, float base, int interleaved, long tokens,
                long heads, long head_size, long rotated) {
#if BASE_FIXED
  base = 10000;
#endif
#if EXPONENT_OVER_THE_WHOLE_HEAD
  const float ratio = powf(base, -2.0F / head_size);
#else
  const float ratio = powf(base, -2.0F / rotated);
#endif
  for (long row = 0; row < tokens * heads; ++row, src += head_size, dst += head_size) {
    float angle = position_of(positions, row / heads);
    for (long pair = 0; pair < rotated / 2; ++pair, angle *= ratio) {
      long first = interleaved ? 2 * pair : pair;
      long second = first + (interleaved ? 1 : rotated / 2);
#if HALVES_SWAPPED
      if (!interleaved) first = second, second = pair;
#endif
#if FREQUENCY_IN_HALF
      angle = position_of(positions, row / heads) * (__fp16)powf(ratio, pair);
#endif
      const float x = src[first];
      dst[first] = x * cosf(angle) - src[second] * sinf(angle);
#if READS_WHAT_IT_WROTE
      dst[second] = src[first] * sinf(angle) + src[second] * cosf(angle);
#else
      dst[second] = x * sinf(angle) + src[second] * cosf(angle);
#endif
    }
#if !REST_NOT_COPIED
    for (long i = rotated; i < head_size; ++i) dst[i] = src[i];
#endif
  }
}
