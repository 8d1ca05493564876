// The NEON add_mul_add kernels share this table of mul and add, and this walk over the tensors.
#pragma once

#include <type_traits>

#include "../internal/channel_table_neon.h"

constexpr int64_t kMulColumn = 0;
constexpr int64_t kAddColumn = 1;

// The 8-bit types have f32 coefficients.
using StoredCoefficient = std::conditional_t<sizeof(DATA_TYPE) == 1, float, DATA_TYPE>;

// NOLINTNEXTLINE(misc-definitions-in-headers): each kernel is one translation unit.
extern "C" void fill_add_mul_add_table(Coefficient* table, int64_t channels, const StoredCoefficient* mul,
                                       const StoredCoefficient* add) {
  fill_column(table, {channels, 1}, kMulColumn,
              [&](int64_t channel) { return value_as<Coefficient>(mul[channel]); });
  fill_column(table, {channels, 1}, kAddColumn,
              [&](int64_t channel) { return value_as<Coefficient>(add[channel]); });
}

template <typename Vector>
NEON_INLINE Vector mul_add(Coefficients coefficients, Vector total) {
  return multiply_add(coefficients.column(kAddColumn), total, coefficients.column(kMulColumn));
}

// sum may be null.
#define ADD_MUL_ADD_PARAMETERS                                                                          \
  const DATA_TYPE *lhs, const DATA_TYPE *rhs, DATA_TYPE *dst, DATA_TYPE *sum, const Coefficient *table, \
      int64_t channels, int64_t begin, int64_t end
#define ADD_MUL_ADD_ARGUMENTS lhs, rhs, dst, sum, table, channels, begin, end

struct Outputs {
  Register<DATA_TYPE> dst;
  Register<DATA_TYPE> sum;
};

// Stores the Outputs of operation(coefficients, lhs, rhs).
template <typename Operation>
NEON_INLINE void map_operands(ADD_MUL_ADD_PARAMETERS, const Operation& operation) {
  const auto compute = [&](int64_t index, int64_t count, Coefficients coefficients) {
    return operation(coefficients, load_vector(lhs + index, count), load_vector(rhs + index, count));
  };
  const auto store_dst = [&](int64_t index, int64_t count, const Outputs& outputs) {
    store_vector(dst + index, outputs.dst, count);
  };
  const auto store_sum = [&](int64_t index, int64_t count, const Outputs& outputs) {
    store_vector(sum + index, outputs.sum, count);
  };
  // There are two loops, so that a sum which nobody wants is not converted either.
  if (sum == nullptr) {
    map_channels(table, {channels, 1}, begin, end, compute, store_dst);
  } else {
    map_channels(table, {channels, 1}, begin, end, compute, store_dst, store_sum);
  }
}
