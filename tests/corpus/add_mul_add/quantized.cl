// uint8 in float, multiplying by rounded reciprocals of the output scales.
static uchar quantize(float x, float inverse_scale, int zero_point) {
  return convert_uchar_sat_rte(mad(x, inverse_scale, zero_point));
}

kernel void quantized(global const uchar* lhs, float lhs_scale, int lhs_zero, global const uchar* rhs,
                      float rhs_scale, int rhs_zero, global const float* mul, global const float* add,
                      global uchar* dst, float dst_inverse, int dst_zero, int low, int high,
                      global uchar* sum, float sum_inverse, int sum_zero) {
  const size_t c = get_global_id(0);
  const size_t i = get_global_id(1) * get_global_size(0) + c;
  float total = (lhs[i] - lhs_zero) * lhs_scale + (rhs[i] - rhs_zero) * rhs_scale;
  if (sum) sum[i] = quantize(total, sum_inverse, sum_zero);
#if SUM_REQUANTISED_BEFORE_THE_PRODUCT
  if (sum) total = (sum[i] - sum_zero) / sum_inverse;
#endif
  dst[i] = clamp((int)quantize(total * mul[c] + add[c], dst_inverse, dst_zero), low, high);
}
