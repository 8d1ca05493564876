#include "harness/gate/error_map.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/device/protocol/poison.h"

namespace fuselab {
namespace {

constexpr std::int64_t kMostRows = 8;
constexpr std::int64_t kMostColumns = 72;
// Fewer wrong elements than this could lie as they do by chance.
constexpr std::int64_t kLeastEvidence = 3;

std::string first_or_last(const char* end, std::int64_t count) {
  return count == 1 ? fmt::format("the {} element", end) : fmt::format("the {} {}", end, count);
}

}  // namespace

ErrorMap::ErrorMap(const TestVector& test, const Buffer& buffer, const protocol::Verdict& verdict)
    : test_(test) {
  if (buffer.output < 0 || buffer.output >= std::ssize(verdict.outputs)) return;
  const Tensor& actual = verdict.outputs[buffer.output];
  const Expected& expected = test.tensors().outputs[buffer.output];
  shape_ = test.resolved.tensors[test.resolved.c.op->input_count() + buffer.output].shape;
  if (actual.size() != element_count(shape_) || expected.size() != actual.size()) return;
  marks_.assign(actual.size(), '.');
  for (std::int64_t index = 0; index < actual.size(); ++index) {
    if (expected.accepts(index, actual[index])) continue;
    const auto holds = [&](unsigned pattern) {
      return is_poison(actual.bytes.data(), index, actual.dtype, pattern);
    };
    marks_[index] = verdict.finding == protocol::Finding::unwritten && (holds(0) || holds(1)) ? '-' : 'x';
    wrong_.push_back(index);
  }
}

Names ErrorMap::picture() const {
  const std::int64_t width = shape_.back();
  const std::int64_t rows = std::ssize(marks_) / width;
  const auto window_start = [](std::int64_t wanted, std::int64_t extent, std::int64_t most) {
    return std::clamp<std::int64_t>(wanted - most / 2, 0, std::max<std::int64_t>(0, extent - most));
  };
  const std::int64_t top = window_start(wrong_.front() / width, rows, kMostRows);
  const std::int64_t left = window_start(wrong_.front() % width, width, kMostColumns);
  Names lines{
      fmt::format("the same fault at {} ('.' right, 'x' wrong, '-' never written):", shape_text(shape_))};
  for (std::int64_t row = top; row < std::min(rows, top + kMostRows); ++row) {
    const std::string_view marks(&marks_[row * width + left], std::min(width - left, kMostColumns));
    lines.push_back(
        fmt::format("  {}  from [{}]", marks, fmt::join(coordinates_of(row * width + left, shape_), ",")));
  }
  return lines;
}

std::string ErrorMap::pattern_of_positions() const {
  const std::int64_t size = std::ssize(marks_);
  const std::int64_t width = shape_.back();
  const std::int64_t count = std::ssize(wrong_);
  // Some wrong values happen to be right, as when both are 0; so half of a region is enough.
  const auto fills = [&](std::int64_t region) { return 2 * count >= region; };
  const std::int64_t trailing = size - wrong_.front();
  const bool nearly_all_trailing = 5 * count >= 4 * trailing || (4 * trailing <= width && fills(trailing));
  if (trailing < width && nearly_all_trailing)
    return fmt::format("only {} of the tensor", first_or_last("last", trailing));

  for (std::size_t axis = shape_.size(); axis-- > 0;) {
    const std::int64_t extent = shape_[axis];
    std::set<std::int64_t> positions;
    for (const std::int64_t index : wrong_) positions.insert(coordinates_of(index, shape_)[axis]);
    if (std::ssize(positions) == extent || count < kLeastEvidence ||
        !fills(size / extent * std::ssize(positions)))
      continue;
    const std::int64_t low = *positions.begin();
    const std::int64_t high = *positions.rbegin();
    const bool unbroken = high - low + 1 == std::ssize(positions);
    const bool innermost = axis + 1 == shape_.size();
    if (innermost && unbroken && high == extent - 1)
      return fmt::format("only {} of each row", first_or_last("last", extent - low));
    if (innermost && unbroken && low == 0)
      return fmt::format("only {} of each row", first_or_last("first", high + 1));
    if (unbroken && high == extent - 1) return fmt::format("only from index {} of axis {} on", low, axis);
    if (positions.size() <= 8)
      return fmt::format("only at index {} of axis {}", fmt::join(positions, ", "), axis);
  }
  return trailing < size / 2 && 5 * count >= 4 * trailing && count >= kLeastEvidence
             ? fmt::format("only from element {} on", wrong_.front())
             : "";
}

std::string ErrorMap::pattern_of_values(std::optional<double> also_wrong) const {
  if (test_.tensors().inputs.size() != 1) return "";
  const Tensor& input = test_.tensors().inputs.front();
  if (input.size() != std::ssize(marks_) || std::ssize(wrong_) < kLeastEvidence) return "";
  for (const bool by_magnitude : {false, true}) {
    const auto value = [&](std::int64_t index) {
      return by_magnitude ? std::abs(input[index]) : input[index];
    };
    Range range{kInfinity, -kInfinity};
    for (const std::int64_t index : wrong_)
      range = {std::min(range.low, value(index)), std::max(range.high, value(index))};
    if (also_wrong) {
      const double other = by_magnitude ? std::abs(*also_wrong) : *also_wrong;
      range = {std::min(range.low, other), std::max(range.high, other)};
    }
    std::int64_t inside = 0;
    for (std::int64_t index = 0; index < input.size(); ++index) inside += range.holds(value(index)) ? 1 : 0;
    if (4 * std::ssize(wrong_) >= 3 * inside && 10 * inside < 9 * input.size()) {
      if (range.low == range.high)
        return fmt::format("seen only for the input {}{:.9g}", by_magnitude ? "+-" : "", range.low);
      return fmt::format("seen only for inputs {}from {:.4g} to {:.4g}", by_magnitude ? "of magnitude " : "",
                         range.low, range.high);
    }
  }
  return "";
}

std::string ErrorMap::pattern(std::optional<double> also_wrong) const {
  if (wrong_.size() == marks_.size()) return marks_.size() > 1 ? "every element" : "";
  const std::string of_values = pattern_of_values(also_wrong);
  const std::string of_positions = pattern_of_positions();
  return of_positions.empty() || (!of_values.empty() && !of_positions.starts_with("only the last"))
             ? of_values
             : of_positions;
}

}  // namespace fuselab
