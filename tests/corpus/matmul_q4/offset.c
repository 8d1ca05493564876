// Keeps q + 8 in nibbles, with terms l and l + 16 of a block in one byte, and scales after each block's sum.
#include <math.h>
#include <stdint.h>

void pack(const int8_t* q, uint8_t* bytes, long all_blocks) {
  for (long block = 0; block < all_blocks; ++block, q += 32) {
#if SYMMETRIC_WEIGHTS
    for (int l = 0; l < 16; ++l) *bytes++ = (q[l] < -7 ? 1 : q[l] + 8) | (q[l + 16] + 8) << 4;
#else
    for (int l = 0; l < 16; ++l) *bytes++ = (q[l] + 8) | (q[l + 16] + 8) << 4;
#endif
  }
}

static int nibble(const uint8_t* bytes, int l) {
#if NIBBLES_SWAPPED
  l ^= 16;
#endif
  return l < 16 ? bytes[l] & 15 : bytes[l - 16] >> 4;
}

// Takes the offset out again with the sum of x.
static float float_block(const uint8_t* bytes, const float* x) {
  float products = 0, sum = 0;
  for (int l = 0; l < 32; ++l) {
    products += (float)nibble(bytes, l) * x[l];
#if SUM_OF_X_IN_HALF
    sum = (__fp16)(sum + x[l]);
#else
    sum += x[l];
#endif
  }
  return products - 8 * sum;
}

// Quantises with a reciprocal, rounds ties away from zero, and keeps the step in half.
static float quantized_block(const uint8_t* bytes, const float* x) {
  float largest = 0;
#if LARGEST_WITHOUT_ABS
  for (int l = 0; l < 32; ++l) largest = fmaxf(largest, x[l]);
#else
  for (int l = 0; l < 32; ++l) largest = fmaxf(largest, fabsf(x[l]));
#endif
#if LEVELS_UP_TO_128
  const float step = largest / 128;
#else
  const float step = largest / 127;
#endif
#if ZERO_BLOCK_UNGUARDED
  const float inverse = 1 / step;
#else
  const float inverse = step > 0 ? 1 / step : 0;
#endif
  float sum = 0;
  for (int l = 0; l < 32; ++l) {
#if LEVELS_TRUNCATED
    const float level = truncf(x[l] * inverse);
#else
    const float level = roundf(x[l] * inverse);
#endif
    sum += (float)(nibble(bytes, l) - 8) * (level > 127 ? 127 : level);
  }
  return sum * (__fp16)step;
}

void offset(const float* src, const uint8_t* bytes, const __fp16* scales, float* dst, long m, long n,
            long blocks, int quantize_src) {
  for (long i = 0; i < m; ++i) {
    for (long j = 0; j < n; ++j) {
      float total = 0;
      for (long g = 0; g < blocks; ++g) {
#if ONE_SCALE_FOR_TWO_BLOCKS
        const float scale = scales[j * blocks + g - g % 2];
#elif SIGN_OF_SCALE_LOST
        const float scale = fabsf(scales[j * blocks + g]);
#else
        const float scale = scales[j * blocks + g];
#endif
#if ODD_BLOCK_DROPPED
        if (g > 0 && g == blocks - blocks % 2) break;
#endif
        total += scale * (quantize_src ? quantized_block : float_block)(bytes + 16 * (j * blocks + g),
                                                                        src + 32 * (i * blocks + g));
      }
      *dst++ = total;
    }
  }
}
