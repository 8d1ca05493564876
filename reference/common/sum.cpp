#include "reference/common/sum.h"

namespace fuselab {

// Written without branches, so that the compiler makes one vector of the lanes.
template <bool IsShared>
[[gnu::always_inline]] inline void Sums::add_each(const double* left, const double* right,
                                                  std::int64_t terms) {
  const double least_left = shared_.least_left_;
  const double least_right = shared_.least_right_;
  Sums own = *this;
  for (std::int64_t term = 0; term < terms; ++term, left += IsShared ? 1 : kLanes, right += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double factor = left[IsShared ? 0 : lane];
      const double product = factor * right[lane];
      const double size = std::abs(product);
      const double if_left_is_flushed = std::abs(factor) < least_left ? size : 0;
      const double nonzero_size = product == 0 ? kInfinity : size;
      own.value_[lane] += product;
      own.magnitude_[lane] += size;
      own.error_[lane] += std::abs(right[lane]) < least_right ? size : if_left_is_flushed;
      own.smallest_[lane] = nonzero_size < own.smallest_[lane] ? nonzero_size : own.smallest_[lane];
      own.nonzero_terms_[lane] += size >= traits(DType::f32).least_normal ? 1.0 : 0.0;
    }
  }
  *this = own;
  shared_.terms_ += terms;
}

void Sums::add_products(const double* left, bool is_shared, const double* right, std::int64_t terms) {
  const auto add = [&]() __attribute__((always_inline)) {
    is_shared ? add_each<true>(left, right, terms) : add_each<false>(left, right, terms);
  };
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) return [&]() __attribute__((target("avx512f"))) { add(); }();
  if (__builtin_cpu_supports("avx2")) return [&]() __attribute__((target("avx2"))) { add(); }();
#endif
  add();
}

}  // namespace fuselab
