// Streams a dense tensor as one row, in any layout, together with per-channel coefficients, so that only its
// very end is a tail. Element i has channel i / run % channels.
//
// `prepare` fills a table with one column for each coefficient. A column repeats the tensor's pattern of
// channels, with runs cut down to VEC_SIZE, so the coefficients of any step lie side by side in it.
// A column takes channels * min(run, VEC_SIZE) + 272 entries of Coefficient.
#pragma once

#include "rows_neon.h"

#if defined(NATIVE_HALF) && NATIVE_HALF
using Coefficient = float16_t;
#else
using Coefficient = float;
#endif

// Where runs are short, this many elements are read straight on from any entry of the first period.
constexpr int64_t kStraightElements = 256;
static_assert(kStraightElements % VEC_SIZE == 0);

struct ChannelPattern {
  int64_t channels;
  int64_t run;

  int64_t kept_run() const { return run < VEC_SIZE ? run : VEC_SIZE; }
  int64_t period() const { return channels * kept_run(); }
  // A step that is narrower than a register still loads all of one.
  int64_t column_length() const { return period() + kStraightElements + kLanes<uint8_t>; }
};

template <typename ValueOfChannel>
NEON_INLINE void fill_column(Coefficient* table, ChannelPattern pattern, int64_t column,
                             const ValueOfChannel& value_of_channel) {
  Coefficient* entries = table + column * pattern.column_length();
  for (int64_t entry = 0; entry < pattern.column_length(); ++entry) {
    entries[entry] =
        static_cast<Coefficient>(value_of_channel(entry / pattern.kept_run() % pattern.channels));
  }
}

// These are the coefficients of some neighbouring elements.
struct Coefficients {
  const Coefficient* entries;
  int64_t column_length;

  NEON_INLINE Coefficients from_lane(int64_t lane) const { return {entries + lane, column_length}; }
  NEON_INLINE Register<Coefficient> column(int64_t index) const {
    return load_vector(entries + index * column_length);
  }
};

// This is like in_working_precision, for operation(coefficients, registers...).
template <typename Operation, typename... Registers>
NEON_INLINE auto with_coefficients(const Operation& operation, Coefficients coefficients,
                                   Registers... registers) {
  if constexpr (kWidensHalves) {
    return narrow_to<DATA_TYPE>(operation(coefficients, widen_low(registers)...),
                                operation(coefficients.from_lane(kLanes<float>), widen_high(registers)...));
  } else {
    return operation(coefficients, registers...);
  }
}

// The entries of these steps start at `entry` and lie `advance` apart.
struct Stretch {
  int64_t entry;
  int64_t advance;
  int64_t elements;
};

// Cuts the tensor into stretches from `index` on, with no division after the first.
class Stretches {
 public:
  NEON_INLINE Stretches(ChannelPattern pattern, int64_t index)
      : run_(pattern.run),
        period_(pattern.period()),
        straight_advance_(kStraightElements % period_),
        entry_(run_ <= VEC_SIZE ? index % period_ : index / run_ % pattern.channels * VEC_SIZE),
        rest_of_run_(run_ - index % run_) {}

  NEON_INLINE Stretch next() {
    if (run_ <= VEC_SIZE) return {move_on(straight_advance_), VEC_SIZE, kStraightElements};
    const int64_t rest = rest_of_run_;
    if (rest >= VEC_SIZE) {
      rest_of_run_ = rest & (VEC_SIZE - 1);
      return {entry_, 0, rest - rest_of_run_};
    }
    // One step crosses into the next channel.
    rest_of_run_ += run_ - VEC_SIZE;
    return {move_on(VEC_SIZE) + VEC_SIZE - rest, 0, VEC_SIZE};
  }

 private:
  // Returns the entry that it leaves.
  NEON_INLINE int64_t move_on(int64_t entries) {
    const int64_t left = entry_;
    entry_ += entries;
    if (entry_ >= period_) entry_ -= period_;
    return left;
  }

  int64_t run_;
  int64_t period_;
  int64_t straight_advance_;
  int64_t entry_;
  int64_t rest_of_run_;
};

template <typename Store, typename Result>
NEON_INLINE void store_step(const Store& store, int64_t index, const Result* results) {
#pragma GCC unroll 16
  for (int64_t part = 0; part < kRegistersPerStep; ++part)
    store(index + part * kUsedLanes, kUsedLanes, results[part]);
}

// Passes compute(index, count, coefficients) to each store(index, count, result), for each register from
// `begin` to `end`, with `count` as in storage_neon.h. A step computes everything before it stores.
template <typename Compute, typename... Stores>
NEON_INLINE void map_channels(const Coefficient* table, ChannelPattern pattern, int64_t begin, int64_t end,
                              const Compute& compute, const Stores&... stores) {
  const int64_t steps_end = end - (end - begin) % VEC_SIZE;
  Stretches stretches(pattern, begin);
  for (int64_t index = begin; index != steps_end;) {
    const Stretch stretch = stretches.next();
    const int64_t stop = index + stretch.elements < steps_end ? index + stretch.elements : steps_end;
    Coefficients step{table + stretch.entry, pattern.column_length()};
    do {
      decltype(compute(index, kUsedLanes, step)) results[kRegistersPerStep];
#pragma GCC unroll 16
      for (int64_t part = 0; part < kRegistersPerStep; ++part) {
        results[part] = compute(index + part * kUsedLanes, kUsedLanes, step.from_lane(part * kUsedLanes));
      }
      (store_step(stores, index, results), ...);
      step = step.from_lane(stretch.advance);
      index += VEC_SIZE;
    } while (index != stop);
  }
  const Coefficients tail{table + Stretches(pattern, steps_end).next().entry, pattern.column_length()};
  for (int64_t index = steps_end; index < end; index += kRegisterLanes) {
    const auto result = compute(index, end - index, tail.from_lane(index - steps_end));
    (stores(index, end - index, result), ...);
  }
}

// Computes dst = operation(coefficients, src) for floats. dst may be src.
template <typename Operation>
NEON_INLINE void map_by_channel(const Coefficient* table, ChannelPattern pattern, int64_t begin, int64_t end,
                                const DATA_TYPE* src, DATA_TYPE* dst, const Operation& operation) {
  map_channels(
      table, pattern, begin, end,
      [&](int64_t index, int64_t count, Coefficients coefficients) {
        return with_coefficients(operation, coefficients, load_vector(src + index, count));
      },
      [&](int64_t index, int64_t count, auto result) { store_vector(dst + index, result, count); });
}
