#pragma once

#include "reference/common/sum.h"

namespace fuselab {

// OpenCL's limits for built-in functions in the full profile, in units in the last place.
struct UlpLimits {
  double exp, log, tanh, sqrt, rsqrt, divide, pow, erf;
};

// The worst case of a sum with more terms than this is far from what a right kernel gives.
inline constexpr std::int64_t kLongSum = 128;

// How many roundings of a sum count towards its error.
enum class SumModel : std::uint8_t {
  // One for each term.
  worst_case,
  // Most terms are zero, and adding them is exact.
  sparse,
  // Where the terms have both signs, the roundings fall at random, and add up as the root of their number.
  typical,
};

// How a kernel computes, as far as its case and its manifest say.
struct Precision {
  bool half_arithmetic = false;
  bool relaxed = false;
  // The inputs are small integers times powers of two, so a step whose result is representable
  // has no error in any usual form of the formula.
  bool exact_inputs = false;
  // Sums of any length, and their terms, are kept in half.
  bool half_sums = false;
  SumModel sums = SumModel::worst_case;

  static void fields(auto& self, auto& io) {
    io(self.half_arithmetic, self.relaxed, self.exact_inputs, self.half_sums, self.sums);
  }
};

// Running error analysis: each step gives its true result and the error that a kernel may have so far.
class Arithmetic {
 public:
  explicit Arithmetic(const Precision& precision);

  const Precision& precision() const { return precision_; }
  const UlpLimits& limits() const { return limits_; }
  // Twice the relative error of one correctly rounded step.
  double unit() const { return unit_; }
  // Twice the relative error of a function that may be off by `ulps`.
  double relative(double ulps) const { return 2 * ulps * unit_; }
  double least_normal() const { return traits(working_).least_normal; }

  // An element of a tensor of this type.
  Bounded input(double stored, DType type) const;
  // A float32 argument such as A, B or epsilon.
  Bounded constant(double value) const;

  Bounded add(Bounded left, Bounded right) const;
  Bounded subtract(Bounded left, Bounded right) const { return add(left, {-right.value, right.error}); }
  Bounded multiply(Bounded left, Bounded right) const;
  Bounded divide(Bounded left, Bounded right) const;
  Bounded power(Bounded base, Bounded exponent) const;
  // As one built-in, or as a square root and a division.
  Bounded inverse_sqrt(Bounded operand) const;
  static Bounded minimum(Bounded left, Bounded right);
  static Bounded maximum(Bounded left, Bounded right);
  // The share of its terms' magnitudes by which a sum of so many terms may be off.
  double sum_error(double terms) const;
  // An empty sum for products of elements of these types.
  Sum sum(DType left, DType right) const;
  // With exact inputs, every term is a whole multiple of `grid`.
  Bounded total(const Sum& sum, double grid) const;

  // The result of a step with its own relative error, which may also be flushed to zero.
  Bounded inexact(Bounded result, double relative_error) const;
  // The one rounding to the tensor's type.
  Bounded stored(Bounded result, DType type) const;

 private:
  Bounded rounded(Bounded result) const;
  double roundings_of(const Sum& sum) const;
  Bounded total_in_half(const Sum& sum, double grid) const;
  bool narrows(DType type) const { return precision_.half_arithmetic && type != working_; }

  Precision precision_;
  DType working_;
  double unit_;
  UlpLimits limits_;
};

// The same value as two forms of a formula give it, with the larger error.
inline Bounded either(Bounded one, Bounded other) { return {one.value, std::max(one.error, other.error)}; }

}  // namespace fuselab
