// gelu with the rational form of erfc that Abramowitz and Stegun give as 7.1.26, which is 1.5e-7 off at
// worst.
kernel void rational_erf(global const float* src, global float* dst) {
  const float x = src[get_global_id(0)];
  const float z = fabs(x) * M_SQRT1_2_F;
#if THREE_TERMS
  const float t = 1.0f / (1.0f + 0.47047f * z);
  const float series = 0.3480242f + t * (-0.0958798f + t * 0.7478556f);
#else
  const float t = 1.0f / (1.0f + 0.3275911f * z);
  const float series =
      0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f)));
#endif
  dst[get_global_id(0)] = 0.5f * x * (1.0f + copysign(1.0f - t * series * exp(-z * z), x));
}
