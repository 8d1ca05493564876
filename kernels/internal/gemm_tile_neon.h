// Multiplies TILE_ROWS rows of terms by a panel of VEC_SIZE columns.
// Mark the entry [[gnu::flatten]], so that the tile stays in registers.
#pragma once

#include "gemm_output_neon.h"

static_assert(VEC_SIZE % 8 == 0);

#define UNROLLED _Pragma("GCC unroll 16")

// There are `count` rows from `first` on, each with a padded depth of terms.
struct Rows {
  const Term* first;
  int64_t pitch;
  int64_t count;
};

// A panel is [depth][VEC_SIZE] terms or elements, of which the first `columns` in each line count.
template <typename Packed>
struct Panel {
  const Packed* lines;
  int64_t depth;
  int64_t columns;
  int zero_point;
};

// Adds `columns` times one lane of `row` to the sums of those columns.
template <int kLane>
NEON_INLINE void add_products(float32x4_t* sums, float32x4_t columns, float32x4_t row) {
  sums[0] = vfmaq_laneq_f32(sums[0], columns, row, kLane);
}
template <int kLane>
NEON_INLINE void add_products(int32x4_t* sums, int16x8_t columns, int16x8_t row) {
  sums[0] = vmlal_laneq_s16(sums[0], vget_low_s16(columns), row, kLane);
  sums[1] = vmlal_high_laneq_s16(sums[1], columns, row, kLane);
}
#if NATIVE_HALF
template <int kLane>
NEON_INLINE void add_products(float16x8_t* sums, float16x8_t columns, float16x8_t row) {
  // GCC 12 turns vfmaq_laneq_f16 into a DUP and a plain FMLA wherever a lane is used twice.
  asm("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums[0]) : "w"(columns), "x"(row), "i"(kLane));
}
#endif

constexpr int64_t kTermsPerLine = VEC_SIZE / kTermLanes;

// A register of narrow elements gives two of terms.
template <typename Packed>
NEON_INLINE void load_line(Terms (&columns)[kTermsPerLine], const Packed* line, int zero_point) {
  UNROLLED for (int64_t index = 0; index < kTermsPerLine; ++index) {
    if constexpr (sizeof(Packed) < sizeof(Term) && kTermsPerLine % 2 == 0) {
      const Register<Packed> elements = load_vector(line + index / 2 * kLanes<Packed>);
      columns[index] = index % 2 == 0 ? to_terms(elements, zero_point) : upper_terms(elements, zero_point);
    } else {
      columns[index] = load_terms(line + index * kTermLanes, zero_point);
    }
  }
}

// Adds one line of the panel for each lane of the rows' registers, from kLane on.
template <int kLane = 0, typename Sum, int kSums, typename Packed>
NEON_INLINE void add_lines(Sum (&sums)[TILE_ROWS][kSums], const Terms (&rows)[TILE_ROWS], const Packed* line,
                           int zero_point) {
  // The loads come first, so that they are paired.
  Terms columns[kTermsPerLine];
  load_line(columns, line, zero_point);
  UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLLED for (int64_t index = 0; index < kTermsPerLine; ++index) {
      add_products<kLane>(&sums[row][index * kSums / kTermsPerLine], columns[index], rows[row]);
    }
  }
  if constexpr (kLane + 1 < kTermLanes) add_lines<kLane + 1>(sums, rows, line + VEC_SIZE, zero_point);
}

// Adds the terms from `begin` to `end`, which is greater. Missing rows repeat the last one.
template <typename Sums, typename Packed>
NEON_INLINE void add_range(Sums& sums, const Rows& rows, const Panel<Packed>& panel, int64_t begin,
                           int64_t end) {
  const Packed* line = panel.lines + begin * VEC_SIZE;
  int64_t term = begin;
  do {
    Terms terms[TILE_ROWS];
    UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
      terms[row] = load_vector(rows.first + least(row, rows.count - 1) * rows.pitch + term);
    }
    add_lines(sums, terms, line, panel.zero_point);
    line += kTermLanes * VEC_SIZE;
    term += kTermLanes;
  } while (term != end);
}

template <typename Packed>
NEON_INLINE void add_panel(Totals (&totals)[TILE_ROWS][kTotalsPerRow], const Rows& rows,
                           const Panel<Packed>& panel) {
#if NATIVE_HALF
  constexpr int64_t kLongestHalfSum = 64;
  for (int64_t begin = 0; begin < panel.depth; begin += kLongestHalfSum) {
    float16x8_t partials[TILE_ROWS][VEC_SIZE / 8] = {};
    add_range(partials, rows, panel, begin, least(begin + kLongestHalfSum, panel.depth));
    UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
      UNROLLED for (int64_t index = 0; index < kTotalsPerRow; index += 2) {
        totals[row][index] += widen_low(partials[row][index / 2]);
        totals[row][index + 1] += widen_high(partials[row][index / 2]);
      }
    }
  }
#else
  add_range(totals, rows, panel, 0, panel.depth);
#endif
}

NEON_INLINE void copy_edge(DATA_TYPE* dst, int64_t dst_pitch, const DATA_TYPE* tile, int64_t rows,
                           int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; column += kLanes<DATA_TYPE>) {
      store_vector(dst + row * dst_pitch + column, load_vector(tile + row * VEC_SIZE + column),
                   columns - column);
    }
  }
}

// Stores up to `rows` rows of up to `columns` elements, from totals that include the bias.
template <typename ChannelsAt>
NEON_INLINE void store_tile(const Totals (&totals)[TILE_ROWS][kTotalsPerRow], int64_t rows, int64_t columns,
                            const ChannelsAt& channels_at, const Output& output, DATA_TYPE* dst,
                            int64_t dst_pitch) {
  // A tile that crosses the edge of dst goes through the stack, so that the stores below need no tails.
  DATA_TYPE edge[TILE_ROWS * VEC_SIZE + kLanes<DATA_TYPE>];
  const bool is_whole = rows >= TILE_ROWS && columns >= VEC_SIZE;
  DATA_TYPE* const target = is_whole ? dst : edge;
  const int64_t pitch = is_whole ? dst_pitch : VEC_SIZE;
  UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLLED for (int64_t index = 0; index < kTotalsPerRow; index += 2) {
      store_outputs(target + row * pitch + 4 * index, &totals[row][index], output, channels_at(row, index),
                    channels_at(row, index + 1));
    }
  }
  if (!is_whole) copy_edge(dst, dst_pitch, edge, least(rows, TILE_ROWS), least(columns, VEC_SIZE));
}

// Computes and stores the first TILE_ROWS rows, or fewer. channels_at(row, index) gives the ChannelLanes
// of each register of totals.
template <typename Packed, typename ChannelsAt>
NEON_INLINE void multiply_tile(const Rows& rows, const Panel<Packed>& panel, const ChannelsAt& channels_at,
                               const Output& output, DATA_TYPE* dst, int64_t dst_pitch) {
  Totals totals[TILE_ROWS][kTotalsPerRow];
  UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
    UNROLLED for (int index = 0; index < kTotalsPerRow; ++index) totals[row][index] =
        channels_at(row, index).bias;
  }
  add_panel(totals, rows, panel);
  if (output.residual != nullptr || output.slopes != nullptr) {
    UNROLLED for (int row = 0; row < TILE_ROWS; ++row) {
      UNROLLED for (int64_t index = 0; index < kTotalsPerRow; ++index) {
        totals[row][index] = before_activation(totals[row][index], output, channels_at(row, index),
                                               dst + least(row, rows.count - 1) * dst_pitch + 4 * index,
                                               panel.columns - 4 * index);
      }
    }
  }
  store_tile(totals, rows.count, panel.columns, channels_at, output, dst, dst_pitch);
}
