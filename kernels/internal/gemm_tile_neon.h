// Computes and stores tiles of up to TILE_ROWS by VEC_SIZE outputs.
#pragma once

#include "gemm_output_neon.h"
#include "gemm_sums_neon.h"

// Calls store(address, totals of a row), for up to `rows` rows of up to `columns` elements.
template <int kRows, int kCount, typename Store>
NEON_INLINE void store_rows(const Totals (&totals)[kRows][kCount], int64_t rows, int64_t columns,
                            DATA_TYPE* dst, int64_t dst_pitch, const Store& store) {
  // A tile that crosses the edge of dst goes through the stack, so that `store` needs no tails.
  constexpr int64_t kWidth = kCount * kTotalLanes;
  DATA_TYPE edge[kRows * kWidth + kLanes<DATA_TYPE>];
  const bool is_whole = rows >= kRows && columns >= kWidth;
  DATA_TYPE* const target = is_whole ? dst : edge;
  const int64_t pitch = is_whole ? dst_pitch : kWidth;
  UNROLLED for (int row = 0; row < kRows; ++row) store(target + row * pitch, totals[row]);
  if (__builtin_expect(is_whole, 1)) return;
  for (int64_t column = 0; column < least(columns, kWidth); column += kLanes<DATA_TYPE>) {
    for (int64_t row = 0; row < least(rows, kRows); ++row) {
      store_vector(dst + row * dst_pitch + column, load_vector(edge + row * kWidth + column),
                   least(columns, kWidth) - column);
    }
  }
}

// Computes and stores the first kRows rows, or fewer, in kCount registers each. channels_at(row, index) gives
// the ChannelLanes of each register.
template <int kRows, int kCount, bool kIsPadded, typename Packed, typename ChannelsAt>
NEON_INLINE void multiply_tile(const Rows& rows, const Panel<Packed>& panel, const ChannelsAt& channels_at,
                               const Output& output, DATA_TYPE* dst, int64_t dst_pitch) {
  Totals totals[kRows][kCount] = {};
  update_tile(totals, [&](Totals /*zero*/, int row, int index) { return channels_at(row, index).bias; });
  add_panel<kIsPadded>(totals, rows, panel);
#if QUANTIZED
  rescale_tile(totals, channels_at);
#elif GENERAL_FORM
  if (output.residual != nullptr || output.has_slopes) {
    update_tile(totals, [&](Totals total, int row, int index) {
      const int64_t column = index * kTotalLanes;
      if (output.residual != nullptr) {
        total += load_floats(
            output.residual + (dst - output.dst) + least(row, rows.count - 1) * dst_pitch + column,
            panel.columns - column);
      }
      return output.has_slopes ? where_positive(total, total, total * channels_at(row, index).slope) : total;
    });
  }
#endif
  store_rows(totals, rows.count, panel.columns, dst, dst_pitch,
             [&](DATA_TYPE* address, const auto& row) { store_row(address, row, output); });
}

// A tile's size, as a type.
template <int kRowCount, int kRegisterCount>
struct TileSize {
  static constexpr int kRows = kRowCount;
  static constexpr int kCount = kRegisterCount;
};

// Covers `rows` rows of a panel with calls of compute(TileSize, first row). So that little is computed in
// vain, a last panel of few columns gets narrower tiles, and the rows that are left over go one by one.
template <int kCount = kTotalsPerRow, typename Compute>
NEON_INLINE void for_each_tile(int64_t rows, int64_t columns, const Compute& compute) {
  constexpr int64_t kHalfWidth = round_up(VEC_SIZE / 2, 8);
  if constexpr (kHalfWidth < kCount * kTotalLanes) {
    if (columns <= kHalfWidth) return for_each_tile<kHalfWidth / kTotalLanes>(rows, columns, compute);
  }
  int64_t row = 0;
  for (; row + TILE_ROWS <= rows; row += TILE_ROWS) compute(TileSize<TILE_ROWS, kCount>{}, row);
  if constexpr (TILE_ROWS > 1) {
    for (; row < rows; ++row) compute(TileSize<1, kCount>{}, row);
  }
}

// Computes and stores all rows of a panel, whose depth need not be padded.
template <typename Packed, typename ChannelsAt>
NEON_INLINE void multiply_panel(const Rows& rows, const Panel<Packed>& panel, const ChannelsAt& channels_at,
                                const Output& output, DATA_TYPE* dst, int64_t dst_pitch) {
  for_each_tile(rows.count, panel.columns, [&]<typename Size>(Size, int64_t row) {
    multiply_tile<Size::kRows, Size::kCount, false>(rows.part(row, Size::kRows), panel, channels_at, output,
                                                    dst + row * dst_pitch, dst_pitch);
  });
}
