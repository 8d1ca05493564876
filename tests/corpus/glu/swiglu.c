// SwiGLU on strided rows. It multiplies gate by up first, and then by the logistic.
#include <math.h>

static float logistic(float x) {
#if EXPONENTIAL_OVERFLOWS
  return expf(x) / (1 + expf(x));
#else
  return 1 / (1 + expf(-x));
#endif
}

// Offsets and strides are in elements.
void swiglu(const float* gate, long gate_offset, long gate_stride, const float* up, long up_offset,
            long up_stride, float* dst, long dst_offset, long dst_stride, float slope, long rows, long n) {
#if ONE_STRIDE_FOR_BOTH
  if (gate_stride < up_stride) up_stride = gate_stride;
#endif
  for (long row = 0; row < rows; ++row) {
    for (long i = 0; i < n; ++i) {
      const float x = gate[gate_offset + row * gate_stride + i];
      const float y = up[up_offset + row * up_stride + i];
#if HALVES_SWAPPED
      dst[dst_offset + row * dst_stride + i] = x * y * logistic(slope * y);
#else
      dst[dst_offset + row * dst_stride + i] = x * y * logistic(slope * x);
#endif
    }
  }
}
