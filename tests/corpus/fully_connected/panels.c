// Works through the weights in panels that fit a cache, and keeps a panel's sums on the stack.
#if PANELS_OF_2048_TERMS_NOT_REWOUND
enum { kTerms = 2048, kOutputs = 1200 };
#else
enum { kTerms = 1024, kOutputs = 512 };
#endif

static long least(long x, long y) { return x < y ? x : y; }

static void one_sample(const float* src, const float* weights, float* dst, long terms, long outputs) {
  const float* x = src;
  for (long first = 0; first < outputs; first += kOutputs) {
    float sums[kOutputs] = {0};
    const long count = least(kOutputs, outputs - first);
#if !INPUT_NOT_REWOUND && !PANELS_OF_2048_TERMS_NOT_REWOUND
    x = src;
#endif
    for (long start = 0; start < terms; start += kTerms) {
      if (start > 0) x = src + start;
      for (long k = 0; k < count; ++k) {
        for (long i = 0; i < least(kTerms, terms - start); ++i)
          sums[k] += x[i] * weights[(first + k) * terms + start + i];
      }
    }
    for (long k = 0; k < count; ++k) dst[first + k] = sums[k];
  }
}

void panels(const float* src, const float* weights, float* dst, long samples, long terms, long outputs) {
#if SAMPLES_BETWEEN_TWO_PATHS_SKIPPED
  if (samples > 96 && samples < 100) samples = 96;
#endif
  for (long n = 0; n < samples; ++n) one_sample(src + n * terms, weights, dst + n * outputs, terms, outputs);
}
