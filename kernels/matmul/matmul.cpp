// Multiplies in two steps. The first lays lhs out as padded rows of terms. In the second, each thread does
// the same for one panel of rhs at a time, and multiplies all the rows by it.
#include "../internal/gemm_store_neon.h"

namespace {

// A matrix as it lies in memory, which is column by column if it is transposed.
struct Matrix {
  const DATA_TYPE* first;
  int64_t rows;
  int64_t columns;
  bool transposed;
};

NEON_INLINE void transpose(float32x4_t (&lines)[4]) {
  const float32x4x2_t even = vzipq_f32(lines[0], lines[2]);
  const float32x4x2_t odd = vzipq_f32(lines[1], lines[3]);
  UNROLLED for (int half = 0; half < 2; ++half) {
    lines[2 * half] = vzip1q_f32(even.val[half], odd.val[half]);
    lines[2 * half + 1] = vzip2q_f32(even.val[half], odd.val[half]);
  }
}

// Copies the 4 by 4 elements from `row` and `column` on, with zeros for those outside the matrix.
NEON_INLINE void stage_square(Term* terms, int64_t pitch, const Matrix& matrix, int64_t row, int64_t column) {
  const int64_t length = matrix.transposed ? matrix.rows : matrix.columns;
  const int64_t count = matrix.transposed ? matrix.columns - column : matrix.rows - row;
  const int64_t place = matrix.transposed ? row : column;
  const DATA_TYPE* const first = matrix.first + (matrix.transposed ? column : row) * length + place;
  float32x4_t lines[4];
  if (count >= 4 && length - place >= 4) {
    UNROLLED for (int line = 0; line < 4; ++line) lines[line] = load_floats(first + line * length);
  } else {
    UNROLLED for (int line = 0; line < 4; ++line) lines[line] =
        load_floats(first + line * length, line < count ? length - place : 0);
  }
  if (matrix.transposed) transpose(lines);
  UNROLLED for (int line = 0; line < 4; ++line) store_floats(terms + line * pitch, lines[line]);
}

}  // namespace

// Each sample's rows are padded to groups of four, which the threads share.
extern "C" [[gnu::flatten]] void stage_lhs(const DATA_TYPE* lhs, Term* staged, int64_t m, int64_t k,
                                           int transposed, int64_t first_group, int64_t end_group) {
  const int64_t groups = (m + 3) / 4;
  const int64_t depth = padded_depth(k);
  for (int64_t group = first_group; group < end_group; ++group) {
    const Matrix matrix{lhs + group / groups * m * k, m, k, transposed != 0};
    for (int64_t term = 0; term < depth; term += 4)
      stage_square(staged + 4 * group * depth + term, depth, matrix, group % groups * 4, term);
  }
}

extern "C" [[gnu::flatten]] void matmul(const Term* staged, const DATA_TYPE* rhs, DATA_TYPE* dst, int64_t m,
                                        int64_t n, int64_t k, int transposed, Term* panels, int64_t thread,
                                        int64_t first_panel, int64_t end_panel) {
  const int64_t depth = padded_depth(k);
  const int64_t panels_per_sample = (n + VEC_SIZE - 1) / VEC_SIZE;
  Term* const lines = panels + thread * depth * VEC_SIZE;
  for (int64_t index = first_panel; index < end_panel; ++index) {
    const int64_t sample = index / panels_per_sample;
    const int64_t column = index % panels_per_sample * VEC_SIZE;
    const Matrix matrix{rhs + sample * k * n, k, n, transposed != 0};
    for (int64_t term = 0; term < depth; term += 4) {
      for (int64_t lane = 0; lane < VEC_SIZE; lane += 4)
        stage_square(lines + term * VEC_SIZE + lane, VEC_SIZE, matrix, term, column + lane);
    }
    const Term* const rows = staged + sample * ((m + 3) / 4 * 4) * depth;
    for (int64_t row = 0; row < m; row += TILE_ROWS) {
      Totals totals[TILE_ROWS][kTotalsPerRow] = {};
      add_panel(totals, {rows + row * depth, depth, m - row}, Panel<Term>{lines, depth, n - column, 0});
      store_activated(totals, dst + (sample * m + row) * n + column, n, m - row, n - column);
    }
  }
}
