// Multiplies a few rows of terms by a panel of VEC_SIZE columns, or by its first columns.
// Mark the entry [[gnu::flatten]], so that the tile of sums stays in registers.
#pragma once

#include "addresses_neon.h"
#include "gemm_terms_neon.h"

static_assert(VEC_SIZE % 8 == 0);

// There are `count` rows from `first` on.
struct Rows {
  const Term* first;
  int64_t pitch;
  int64_t count;
  // With DOT_TERMS and asymmetric weights, this is what each row adds to all of its sums.
  const int32_t* offsets = nullptr;

  NEON_INLINE Rows part(int64_t begin, int64_t length) const {
    return {first + begin * pitch, pitch, length, offsets != nullptr ? offsets + begin : nullptr};
  }
};

// A panel has `depth` terms or elements for each column, in lines of [VEC_SIZE][group]. Only the first
// `columns` count.
template <typename Packed>
struct Panel {
  const Packed* lines;
  int64_t depth;
  int64_t columns;
  int zero_point;
};

// Adds `columns` times one group of `row` to the sums of those columns.
template <int kGroup>
NEON_INLINE void add_products(Totals* sums, Terms columns, Terms row) {
#if DOT_TERMS == 8
  sums[0] = vmmlaq_s32(sums[0], row, columns);
#elif DOT_TERMS
  sums[0] = vdotq_laneq_s32(sums[0], columns, row, kGroup);
#elif QUANTIZED
  sums[0] = vmlal_laneq_s16(sums[0], vget_low_s16(columns), row, kGroup);
  sums[1] = vmlal_high_laneq_s16(sums[1], columns, row, kGroup);
#elif NATIVE_HALF
  // GCC 12 turns vfmaq_laneq_f16 into a DUP and a plain FMLA wherever a lane is used twice.
  asm("fmla %0.8h, %1.8h, %2.h[%3]" : "+w"(sums[0]) : "w"(columns), "x"(row), "i"(kGroup));
#else
  sums[0] = vfmaq_laneq_f32(sums[0], columns, row, kGroup);
#endif
}

// SMMLA takes a group of two rows and one of two columns, and gives their 2 by 2 sums. Exchanging halves
// between the registers of two rows turns terms and sums into that form, and back.
constexpr int kPairedRows = kGroupTerms == 8 ? 2 : 1;

template <typename Vector>
NEON_INLINE void exchange_halves([[maybe_unused]] Vector& upper, [[maybe_unused]] Vector& lower) {
#if DOT_TERMS == 8
  const auto first = bits_as<int64x2_t>(upper);
  upper = bits_as<Vector>(vzip1q_s64(first, bits_as<int64x2_t>(lower)));
  lower = bits_as<Vector>(vzip2q_s64(first, bits_as<int64x2_t>(lower)));
#endif
}

// Loads the next registers of a line, and moves past them.
template <int kCount, typename Packed>
NEON_INLINE void load_columns(Terms (&columns)[kCount], const Packed*& line, int zero_point) {
  if constexpr (kCount == 4 && __is_same(Packed, Term)) {
    const uint8x16x4_t loaded = vld1q_u8_x4(reinterpret_cast<const uint8_t*>(line));
    UNROLLED for (int index = 0; index < kCount; ++index) columns[index] = bits_as<Terms>(loaded.val[index]);
    line = opaque(line + kCount * kTermLanes);
  } else {
    UNROLLED for (int64_t index = 0; index < kCount; ++index) {
      if constexpr (sizeof(Packed) < sizeof(Term) && kCount % 2 == 0) {
        // A register of narrow elements gives two of terms.
        const Register<Packed> elements = load_vector(line + index / 2 * kLanes<Packed>);
        columns[index] = index % 2 == 0 ? to_terms(elements, zero_point) : upper_terms(elements, zero_point);
      } else {
        columns[index] = load_terms(line + index * kTermLanes, zero_point);
      }
    }
    line += kCount * kTermLanes;
  }
}

// Adds one line of the panel for each group of the rows' registers, from kGroup on, and moves past them.
template <int kGroup, int kRows, int kCount, typename Packed>
NEON_INLINE void add_lines(Totals (&sums)[kRows][kCount], const Terms (&rows)[kRows], const Packed*& line,
                           int zero_point) {
  constexpr int kRegisters = kCount * kTotalLanes * kGroupTerms / kTermLanes;
  constexpr int kAtOnce = kRegisters % 4 == 0 ? 4 : kRegisters;
  UNROLLED for (int first = 0; first < kRegisters; first += kAtOnce) {
    Terms columns[kAtOnce];
    load_columns(columns, line, zero_point);
    UNROLLED for (int row = 0; row < kRows; row += kPairedRows) {
      UNROLLED for (int index = 0; index < kAtOnce; ++index) {
        add_products<kGroup>(&sums[row + index % kPairedRows][(first + index) * kCount / kRegisters],
                             columns[index], rows[row + kGroup % kPairedRows]);
      }
    }
  }
  line += VEC_SIZE * kGroupTerms - kRegisters * kTermLanes;
  if constexpr ((kGroup + 1) * kGroupTerms < kTermLanes) add_lines<kGroup + 1>(sums, rows, line, zero_point);
}

// Adds the `length` terms from `begin` on. Missing rows repeat the last one.
//
// Unless kIsPadded, the terms need not fill whole registers. Each further group is then read as the end of a
// register, so a row that is shorter than one needs readable memory before it.
template <bool kIsPadded, int kRows, int kCount, typename Packed>
NEON_INLINE void add_range(Totals (&sums)[kRows][kCount], const Rows& rows, const Panel<Packed>& panel,
                           int64_t begin, int64_t length) {
  const Packed* line = panel.lines + begin * VEC_SIZE;
  Terms terms[kRows];
  const auto load_rows = [&](int64_t term) {
    UNROLLED for (int row = 0; row < kRows; ++row) {
      terms[row] = load_vector(rows.first + least(row, rows.count - 1) * rows.pitch + term);
    }
    UNROLLED for (int row = 1; row < kRows; row += 2) exchange_halves(terms[row - 1], terms[row]);
  };
  const int64_t whole_end = begin + (length & -kTermLanes);
  for (int64_t term = begin; term != whole_end; term += kTermLanes) {
    load_rows(term);
    add_lines<0>(sums, terms, line, panel.zero_point);
  }
  if constexpr (!kIsPadded) {
    for (int64_t term = whole_end; term != begin + length; term += kGroupTerms) {
      load_rows(term + kGroupTerms - kTermLanes);
      add_lines<kTermLanes / kGroupTerms - 1>(sums, terms, line, panel.zero_point);
    }
  }
}

// Adds the products over the panel's whole depth.
template <bool kIsPadded = true, int kRows, int kCount, typename Packed>
NEON_INLINE void add_panel(Totals (&totals)[kRows][kCount], const Rows& rows, const Panel<Packed>& panel) {
#if NATIVE_HALF
  // Longer sums are cut into parts, which add up in float.
  constexpr int64_t kLongestHalfSum = 64;
  float32x4x2_t storage[kRows][kCount];
  auto* const earlier = opaque(storage);
  const auto with_earlier = [&](Totals part, int row, int index) {
    return float32x4x2_t{earlier[row][index].val[0] + widen_low(part),
                         earlier[row][index].val[1] + widen_high(part)};
  };
  for (int64_t begin = 0;; begin += kLongestHalfSum) {
    add_range<kIsPadded>(totals, rows, panel, begin, least(kLongestHalfSum, panel.depth - begin));
    if (begin + kLongestHalfSum >= panel.depth) break;
    if (begin == 0) {
      update_tile(totals, [&](Totals part, int row, int index) {
        earlier[row][index] = {widen_low(part), widen_high(part)};
        return Totals{};
      });
    } else {
      update_tile(totals, [&](Totals part, int row, int index) {
        earlier[row][index] = with_earlier(part, row, index);
        return Totals{};
      });
    }
  }
  if (panel.depth <= kLongestHalfSum) return;
  update_tile(totals, [&](Totals part, int row, int index) {
    const float32x4x2_t whole = with_earlier(part, row, index);
    return narrow_to_halves(whole.val[0], whole.val[1]);
  });
#elif DOT_TERMS == 8
  Totals pairs[round_up(kRows, 2)][kCount] = {};
  const auto exchange_all = [&] {
    UNROLLED for (int row = 0; row < kRows; row += 2) {
      UNROLLED for (int index = 0; index < kCount; ++index)
          exchange_halves(pairs[row][index], pairs[row + 1][index]);
    }
  };
  update_tile(pairs,
              [&](Totals /*old*/, int row, int index) { return totals[least(row, kRows - 1)][index]; });
  exchange_all();
  add_range<kIsPadded>(pairs, rows, panel, 0, panel.depth);
  exchange_all();
  update_tile(totals, [&](Totals /*old*/, int row, int index) { return pairs[row][index]; });
#else
  add_range<kIsPadded>(totals, rows, panel, 0, panel.depth);
#endif
#if DOT_TERMS
  if (__builtin_expect(rows.offsets != nullptr, 0))
    update_tile(totals, [&](Totals total, int row, int /*index*/) { return total + rows.offsets[row]; });
#endif
}
