// Welford's method on the even and on the odd elements of a row, whose moments are then merged. The mean and
// gamma are folded into a scale and a shift.
#include <math.h>

typedef struct {
  float count;
  float mean;
  // The sum of the squared distances from the mean.
  float squares;
} Moments;

static Moments moments_of(const float* row, long first, long n) {
  Moments moments = {0, 0, 0};
  for (long i = first; i < n; i += 2) {
    const float step = row[i] - moments.mean;
    moments.mean += step / ++moments.count;
    moments.squares += step * (row[i] - moments.mean);
  }
  return moments;
}

static Moments merged(Moments left, Moments right) {
  const float count = left.count + right.count;
  const float step = right.mean - left.mean;
#if MERGED_AS_EQUAL_HALVES
  const float share = right.count > 0 ? 0.5F : 0;
#else
  const float share = right.count / count;
#endif
  return (Moments){count, left.mean + step * share,
                   left.squares + right.squares + step * step * left.count * share};
}

void welford(const float* src, const float* gamma, const float* beta, float* dst, float epsilon, long rows,
             long n) {
  for (long row = 0; row < rows; ++row, src += n, dst += n) {
    const Moments moments = merged(moments_of(src, 0, n), moments_of(src, 1, n));
#if MEAN_OF_SQUARES_MINUS_SQUARED_MEAN
    // Summed in lanes, as a vector kernel does, the fault is smaller than in one running sum.
    float sums[16] = {0}, squares[16] = {0};
    for (long i = 0; i < n; ++i) sums[i % 16] += src[i], squares[i % 16] += src[i] * src[i];
    for (int lane = 1; lane < 16; ++lane) sums[0] += sums[lane], squares[0] += squares[lane];
    const float variance = fmaxf(squares[0] / n - sums[0] / n * (sums[0] / n), 0);
#elif UNBIASED_VARIANCE
    const float variance = moments.squares / (n > 1 ? n - 1 : 1);
#else
    const float variance = moments.squares / n;
#endif
#if EPSILON_AS_A_FLOOR
    const float inverse = 1 / sqrtf(fmaxf(variance, epsilon));
#else
    const float inverse = 1 / sqrtf(variance + epsilon);
#endif
#if BETA_ONLY_WITH_GAMMA
    if (!gamma) beta = 0;
#endif
    for (long i = 0; i < n; ++i) {
      const float scale = gamma ? gamma[i] * inverse : inverse;
      const float shift = (beta ? beta[i] : 0) - moments.mean * scale;
      dst[i] = src[i] * scale + shift;
    }
  }
}
