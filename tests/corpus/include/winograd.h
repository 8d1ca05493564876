// What the OpenCL kernels for F(4x4, 3x3) share.
#pragma once

constant float output_matrix[4 * 6] = {1, 1, 1, 1, 1, 0, 0, 1, -1, 2, -2, 0,
                                       0, 1, 1, 4, 4, 0, 0, 1, -1, 8, -8, 1};

// out = m * in * transposed m, for a matrix m of at most 6 by 6.
static void transform(constant float* m, int rows, int columns, const float* in, float* out) {
  for (int i = 0; i < rows; ++i) {
    float line[6] = {0};
    for (int u = 0; u < columns; ++u) {
      for (int v = 0; v < columns; ++v) line[v] += m[i * columns + u] * in[u * columns + v];
    }
    for (int j = 0; j < rows; ++j) {
      out[i * rows + j] = 0.0f;
      for (int v = 0; v < columns; ++v) out[i * rows + j] += line[v] * m[j * columns + v];
    }
  }
}
