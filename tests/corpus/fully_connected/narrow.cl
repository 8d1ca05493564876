// Right only within limits that follow from its types, and that no constant of the source shows.
kernel void narrow(global const float* src, global const float* weights, global float* dst, int terms,
                   int outputs) {
  const size_t n = get_global_id(1);
  const int k = get_global_id(0);
  const ushort row = k * terms;
  float sum = 0.0f;
  for (int i = 0; i < terms; ++i) sum += src[n * terms + i] * weights[row + i];
  dst[n * outputs + k] = sum;
}
