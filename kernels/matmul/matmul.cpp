// Multiplies in two steps. The first lays lhs out as padded rows of terms, unless it can be used where it
// lies. In the second, each thread lays out one panel of rhs at a time, and multiplies all the rows by it.
#include "../internal/gemm_tile_neon.h"

namespace {

// A matrix as it lies in memory, which is column by column if it is transposed.
struct Matrix {
  const DATA_TYPE* first;
  int64_t rows;
  int64_t columns;
  bool transposed;
};

// Each round interleaves the first half of the lines with the second.
NEON_INLINE void transpose(Terms (&lines)[kTermLanes]) {
  UNROLLED for (int width = 1; width < kTermLanes; width *= 2) {
    Terms mixed[kTermLanes];
    UNROLLED for (int64_t line = 0; line < kTermLanes / 2; ++line) {
#if NATIVE_HALF
      mixed[2 * line] = vzip1q_f16(lines[line], lines[line + kTermLanes / 2]);
      mixed[2 * line + 1] = vzip2q_f16(lines[line], lines[line + kTermLanes / 2]);
#else
      mixed[2 * line] = vzip1q_f32(lines[line], lines[line + kTermLanes / 2]);
      mixed[2 * line + 1] = vzip2q_f32(lines[line], lines[line + kTermLanes / 2]);
#endif
    }
    UNROLLED for (int line = 0; line < kTermLanes; ++line) lines[line] = mixed[line];
  }
}

// Copies the square of kTermLanes rows from `row` and `column` on, with zeros outside the matrix.
NEON_INLINE void stage_square(Term* terms, int64_t pitch, const Matrix& matrix, int64_t row, int64_t column) {
  const int64_t length = matrix.transposed ? matrix.rows : matrix.columns;
  const int64_t count = matrix.transposed ? matrix.columns - column : matrix.rows - row;
  const int64_t place = matrix.transposed ? row : column;
  const DATA_TYPE* const first = matrix.first + (matrix.transposed ? column : row) * length + place;
  Terms lines[kTermLanes];
  if (__builtin_expect(count >= kTermLanes && length - place >= kTermLanes, 1)) {
    UNROLLED for (int line = 0; line < kTermLanes; ++line) lines[line] = load_terms(first + line * length, 0);
  } else {
    UNROLLED for (int line = 0; line < kTermLanes; ++line) lines[line] =
        load_terms(first + line * length, 0, line < count ? length - place : 0);
  }
  if (matrix.transposed) transpose(lines);
  UNROLLED for (int line = 0; line < kTermLanes; ++line) store_vector(terms + line * pitch, lines[line]);
}

// With the direction as a constant, the squares need not ask for it.
template <bool kTransposed>
[[gnu::noinline]] void stage_panel(Term* lines, const DATA_TYPE* rhs, int64_t k, int64_t n, int64_t column) {
  for (int64_t lane = 0; lane < VEC_SIZE; lane += kTermLanes) {
    for (int64_t term = 0; term < k; term += kTermLanes)
      stage_square(lines + term * VEC_SIZE + lane, VEC_SIZE, {rhs, k, n, kTransposed}, term, column + lane);
  }
}

}  // namespace

// Each sample's rows are padded to groups of kTermLanes, which the threads share.
extern "C" [[gnu::flatten]] void stage_lhs(const DATA_TYPE* lhs, Term* staged, int64_t m, int64_t k,
                                           int transposed, int64_t first_group, int64_t end_group) {
  const int64_t groups = padded_depth(m) / kTermLanes;
  const int64_t depth = padded_depth(k);
  for (int64_t group = first_group; group < end_group; ++group) {
    const Matrix matrix{lhs + group / groups * m * k, m, k, transposed != 0};
    for (int64_t term = 0; term < depth; term += kTermLanes) {
      stage_square(staged + kTermLanes * group * depth + term, depth, matrix, group % groups * kTermLanes,
                   term);
    }
  }
}

// Each sample of `lhs` has `lhs_rows` rows of `depth` terms, which are m and k unless it was staged.
extern "C" [[gnu::flatten]] void matmul(const Term* lhs, int64_t lhs_rows, int64_t depth,
                                        const DATA_TYPE* rhs, DATA_TYPE* dst, int64_t m, int64_t n, int64_t k,
                                        int transposed, Term* panels, int64_t thread, int64_t first_panel,
                                        int64_t end_panel) {
  const int64_t panels_per_sample = (n + VEC_SIZE - 1) / VEC_SIZE;
  Term* const lines = panels + thread * padded_depth(k) * VEC_SIZE;
  const auto no_bias = [](int /*row*/, int /*index*/) { return ChannelLanes{}; };
  for (int64_t index = first_panel; index < end_panel; ++index) {
    const int64_t sample = index / panels_per_sample;
    const int64_t column = index % panels_per_sample * VEC_SIZE;
    (transposed != 0 ? stage_panel<true> : stage_panel<false>)(lines, rhs + sample * k * n, k, n, column);
    multiply_panel({lhs + sample * lhs_rows * depth, depth, m}, Panel<Term>{lines, depth, n - column, 0},
                   no_bias, Output{}, dst + sample * m * n + column, n);
  }
}
