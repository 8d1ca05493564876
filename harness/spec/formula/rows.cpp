#include "harness/spec/formula/rows.h"

namespace fuselab {

Rows::Rows(Shape shape, IndexSet reduced) : shape_(std::move(shape)), reduced_(reduced) {
  for (std::size_t dimension = 0; dimension < shape_.size(); ++dimension)
    length_ *= reduced[dimension] ? shape_[dimension] : 1;
}

std::pair<std::int64_t, std::int64_t> Rows::place_of(std::int64_t index) const {
  std::array<std::int64_t, 2> place{};
  std::array<std::int64_t, 2> stride{1, 1};
  for (std::size_t dimension = shape_.size(); dimension-- > 0; index /= shape_[dimension]) {
    const std::size_t part = reduced_[dimension] ? 1 : 0;
    place.at(part) += index % shape_[dimension] * stride.at(part);
    stride.at(part) *= shape_[dimension];
  }
  return {place[0], place[1]};
}

// Zeros, but for pairs of -x and x. The mean is then zero too, and so are most terms of a variance. Beside x,
// a zero's exponential vanishes.
double RowPattern::sparse_value(std::int64_t row, std::int64_t position) const {
  constexpr std::int64_t kSparsestRows = 2;
  constexpr std::int64_t kFewestPairs = 12;
  const bool is_sparsest = row < kSparsestRows;
  const std::int64_t stride =
      is_sparsest ? std::max<std::int64_t>(2, rows_.length() / kFewestPairs) : kCoveringRows - kSparsestRows;
  const std::int64_t phase = is_sparsest ? random_of(row).whole(0, stride - 1) : row % stride;
  const std::int64_t peak = position % stride == phase ? position : position + 1;
  if (peak % stride != phase || peak == 0 || peak == rows_.length()) return 0;
  const double size = std::min(96.0, 0.875 * std::max(range_.high, -range_.low));
  return (peak == position ? size : -size) * random_of(row * rows_.length() + peak).uniform(0.995, 1.005);
}

double RowPattern::value_at(std::int64_t index) const {
  const auto [row, position] = rows_.place_of(index);
  if (draw_.kind() == InputKind::sparse) return sparse_value(row, position);
  Random of_row = random_of(row);
  const double noise = draw_.random().uniform(-1, 1);
  const double sign = range_.low >= 0 ? 1 : range_.high <= 0 ? -1 : of_row.sign();
  // Log-uniform between the two, as far as the range reaches on that side.
  const auto magnitude = [&](double low, double high, double side) {
    high = std::max(0x1p-30, std::min(high, 0.875 * (side > 0 ? range_.high : -range_.low)));
    return side * of_row.magnitude(std::min(low, high), high);
  };
  // The share of a row's mean by which a right sum may be off.
  const double sum_error = static_cast<double>(rows_.length()) * traits(DType::f32).epsilon;
  switch (draw_.kind()) {
    case InputKind::offset_rows: {
      // The spread is as small as the type can hold, and as leaves a right kernel's bound tight.
      const double least = std::max(4 * traits(type_).epsilon, 32 * sum_error);
      const double spread = std::min(0.125, least * of_row.uniform(1, 4));
      const double mean = magnitude(64, 0x1p14, sign);
      if (of_row.one_in(2)) return mean * (1 + noise * spread);
      // With the spread in one element, a far smaller variance keeps a tight bound, which long rows need.
      const bool stands_out = position == of_row.whole(0, rows_.length() - 1);
      const double step = std::min(0.125, 3 * sum_error * std::sqrt(rows_.length()));
      return mean * (1 + (stands_out ? std::max(step, 4 * traits(type_).epsilon) : noise * sum_error / 8));
    }
    case InputKind::constant_rows:
      return of_row.one_in(8) ? 0 : magnitude(0x1p-10, std::min(64.0, 0x1p-12 / sum_error), sign);
    case InputKind::negative_rows:
      // The lowest of them lie below any number that a running maximum might start from.
      if (range_.low < -0x1p15 && of_row.one_in(3))
        return std::max(range_.low, -std::exp2(static_cast<double>(of_row.whole(17, 20)))) + 4 + 4 * noise;
      return magnitude(128, 0x1p16, range_.low < 0 ? -1 : 1) + 4 * noise;
    case InputKind::dominant_element: {
      const std::int64_t last = rows_.length() - 1;
      const std::int64_t dominant = of_row.one_in(3) ? last : of_row.one_in(4) ? 0 : of_row.whole(0, last);
      return position == dominant ? magnitude(16, 1024, range_.high > 0 && !of_row.one_in(4) ? 1 : sign)
                                  : noise;
    }
    default:
      return magnitude(std::max(0x1p-16, 16 * traits(type_).least_normal), 0x1p12, sign) *
             (range_.holds(-sign) ? noise : std::abs(noise));
  }
}

bool RowPattern::is_masked(std::int64_t index) const {
  const auto [row, position] = rows_.place_of(index);
  Random of_row = random_of(~row);
  const std::int64_t kept = of_row.whole(0, rows_.length() - 1);
  if (rows_.length() == 1) return false;
  switch (of_row.whole(0, 3)) {
    case 0:
      return position < kept;
    case 1:
      return position > kept;
    case 2:
      return position != kept && draw_.random().one_in(3);
    default:
      return false;
  }
}

}  // namespace fuselab
