// Sums bf16 products in float, and reads the elements in pairs, as one word.
#include <stdint.h>
#include <string.h>

static float from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static float widened(uint16_t element) { return from_bits((uint32_t)element << 16); }

// Ties go away from zero.
static uint16_t narrowed(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)((bits + 0x8000) >> 16);
}

static float second_of(const uint16_t* pair) {
  uint32_t word;
  memcpy(&word, pair, sizeof word);
#if NEIGHBOUR_LEFT_IN_THE_LOW_BITS
  return from_bits(word);
#else
  return from_bits(word & 0xffff0000);
#endif
}

static float product(float left, float right) {
#if PRODUCTS_ROUNDED
  return widened(narrowed(left * right));
#else
  return left * right;
#endif
}

void bf16(const uint16_t* src, const uint16_t* weights, const uint16_t* bias, uint16_t* dst, int64_t batch,
          int64_t length, int64_t channels) {
  for (int64_t index = 0; index < batch * channels; ++index) {
    const uint16_t* x = src + index / channels * length;
    const uint16_t* w = weights + index % channels * length;
    float sum = 0;
    for (int64_t i = 0; i + 2 <= length; i += 2)
      sum += product(widened(x[i]), widened(w[i])) + product(second_of(x + i), second_of(w + i));
#if !ODD_TERM_DROPPED
    if (length % 2 != 0) sum += product(widened(x[length - 1]), widened(w[length - 1]));
#endif
#if ROUNDED_BEFORE_THE_BIAS
    sum = widened(narrowed(sum));
#endif
    dst[index] = narrowed(bias != NULL ? sum + widened(bias[index % channels]) : sum);
  }
}
