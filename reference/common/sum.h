#pragma once

#include "reference/common/bounded.h"

namespace fuselab {

// Terms of a sum that may be added in any order.
class Sum {
 public:
  void add_product(double left, double right) {
    const double term = left * right;
    add({term, std::abs(left) < least_left_ || std::abs(right) < least_right_ ? std::abs(term) : 0});
  }
  void add(Bounded term) {
    value_ += term.value;
    magnitude_ += std::abs(term.value);
    error_ += term.error;
    smallest_ = std::min(smallest_, term.value == 0 ? kInfinity : std::abs(term.value));
    ++terms_;
    nonzero_terms_ += std::abs(term.value) >= traits(DType::f32).least_normal ? 1 : 0;
  }

  // As integers give it.
  Bounded without_rounding() const { return {value_, error_}; }
  double magnitude() const { return magnitude_; }

 private:
  friend class Arithmetic;
  friend class Sums;
  // A factor below these may be flushed to zero.
  double least_left_ = 0;
  double least_right_ = 0;
  // How many factors of a product are rounded on their way into the working type.
  int conversions_ = 0;
  double value_ = 0;
  double magnitude_ = 0;
  double error_ = 0;
  double smallest_ = kInfinity;
  std::int64_t terms_ = 0;
  std::int64_t nonzero_terms_ = 0;
};

// Sums of the same types and length, side by side in the lanes of vectors. Each gets the very bits of a Sum.
class Sums {
 public:
  static constexpr std::int64_t kLanes = 8;

  void set(std::int64_t lane, const Sum& sum) {
    shared_ = sum;
    value_[lane] = sum.value_;
    magnitude_[lane] = sum.magnitude_;
    error_[lane] = sum.error_;
    smallest_[lane] = sum.smallest_;
    nonzero_terms_[lane] = static_cast<double>(sum.nonzero_terms_);
  }
  Sum operator[](std::int64_t lane) const {
    Sum sum = shared_;
    sum.value_ = value_[lane];
    sum.magnitude_ = magnitude_[lane];
    sum.error_ = error_[lane];
    sum.smallest_ = smallest_[lane];
    sum.nonzero_terms_ = static_cast<std::int64_t>(nonzero_terms_[lane]);
    return sum;
  }

  // `right` has kLanes factors for each term. So has `left`, unless one `is_shared` by all lanes.
  void add_products(const double* left, bool is_shared, const double* right, std::int64_t terms);

 private:
  using Lanes = std::array<double, kLanes>;

  template <bool IsShared>
  void add_each(const double* left, const double* right, std::int64_t terms);

  Sum shared_;
  Lanes value_{};
  Lanes magnitude_{};
  Lanes error_{};
  Lanes smallest_{};
  Lanes nonzero_terms_{};
};

}  // namespace fuselab
