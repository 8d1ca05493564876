#pragma once

#include <optional>

#include "reference/common/quantization.h"
#include "reference/common/random.h"
#include "reference/tensor/threads.h"

namespace fuselab {

struct TensorSpec;

enum class InputKind : std::uint8_t {
  ordinary,
  // From tiny to 2^16; for integers, the type's ends too.
  wide,
  // At and beside 0, A and B.
  edges,
  small_integers,
  // Large and positive, so that a sum keeps growing.
  one_sign,
  // Quantized types only: ordinary values with one scale and zero point for all tensors.
  shared_scale,
  // Quantized types only: results far outside the output's range.
  saturating,
  // Quantized types only: ordinary values with one scale, but a zero point for each tensor.
  own_zero_points,
  // Quantized types only: scales that take a shift past 31 bits to the right, or far to the left.
  tiny_scales,
  huge_scales,
  // Some of the tensors hold only subnormal values.
  subnormal,
  // All but a few terms of each long sum are zero, which leaves it a tight bound.
  sparse,
  // The rest are for the rows that a formula reduces. This has a large mean and a small spread.
  offset_rows,
  constant_rows,
  negative_rows,
  dominant_element,
  scaled_rows,
};

constexpr bool is_row_pattern(InputKind kind) { return kind >= InputKind::offset_rows; }
// These find faults of arithmetic that are the same at most sizes, so not every probe needs them.
constexpr bool is_rare(InputKind kind) {
  return kind >= InputKind::tiny_scales && kind <= InputKind::subnormal;
}

std::string_view name_of(InputKind kind);

enum class Sign : std::int8_t { negative = -1, any = 0, positive = 1 };

// What an operator wants of one tensor's values.
struct Values {
  // Ordinary values reach about this far.
  double spread = 8;
  // Limits on the magnitude of every value but zero.
  double least = 0;
  double most = 0x1p16;
  Sign sign = Sign::any;
  // Nothing has a result without that sign. Otherwise the sign only helps to reach an activation's domain.
  bool sign_is_domain = false;
  bool nonzero = false;
  // Small integers come multiplied by this power of two.
  double grid = 1;
  Quantization quantization{};
  // For the tensor that may be sparse: how many of its elements each sum takes.
  std::int64_t terms = 1;
};

// Generates one kind of input.
class Draw {
 public:
  // `ranges` has an entry for each of the operator's inputs, or none. Every value lies in its tensor's range,
  // and within it follows the operator's wishes as far as there is room.
  Draw(InputKind kind, std::uint64_t seed, const Activation& activation, const Precision& precision,
       std::vector<Range> ranges);

  // See Case::edge_values.
  void add_edges(std::vector<double> values) { edges_ = std::move(values); }

  InputKind kind() const { return kind_; }
  const Precision& precision() const { return precision_; }
  Random& random() { return random_; }
  // Positive where the activation's domain needs a result that is not negative.
  Sign result_sign() const { return activation_.needs_nonnegative_input() ? Sign::positive : Sign::any; }
  // Far enough for ordinary results to lie on both sides of the activation's clamp.
  double spread() const;
  // The normal magnitudes that both the type and the kernel's arithmetic can hold.
  Range magnitudes(DType type) const;
  // False once the range has forced a small-integer tensor off its grid.
  bool stayed_exact() const { return kind_ == InputKind::small_integers && !left_grid_; }
  // The range has left nothing of some tensor's domain, so the inputs can check nothing.
  bool missed_domain() const { return missed_domain_; }

  // `input` is always a position among the operator's tensors.
  Range range(std::size_t input) const { return input < ranges_.size() ? ranges_[input] : Range{}; }
  // The bound of a long sum in half is as wide as its value. Zeros in this input, and terms of +-1, leave it
  // few roundings or none.
  void thin_out(std::size_t input, std::int64_t terms);

  Tensor tensor(std::size_t input, const TensorSpec& spec, const Values& values);
  // Stores a value that the operator has adjusted, narrowed to the range like any other.
  void put(std::size_t input, Tensor& tensor, std::int64_t index, double value, const Values& values);

 private:
  // What all the elements of a float tensor are drawn with.
  struct FloatPlan {
    std::optional<Range> subnormal;
    Range magnitudes;
    bool is_sparse = false;
  };

  void draw_integers(std::size_t input, const Values& values, Tensor& tensor, Interval indices);
  void draw_floats(std::size_t input, const Values& values, const FloatPlan& plan, Tensor& tensor,
                   Interval indices);
  bool is_thinned_out(std::size_t input, const Values& values, DType type);
  double real_value(const Values& values, DType type);
  double edge_or(double usual);
  std::optional<Range> subnormal_magnitudes(const Values& values, DType type);
  double edge_value(DType type);
  double integer_value(const Values& values, DType type);
  Range range_for(std::size_t input, const Values& values, DType type) const;
  double drawn_from(Range range, DType type, bool whole);
  double replacement(std::size_t input, const Values& values, DType type);

  InputKind kind_;
  Random random_;
  Activation activation_;
  Precision precision_;
  std::vector<Range> ranges_;
  std::vector<double> edges_;
  // The input that is thinned out, and the share of its elements that keep their value.
  std::optional<std::size_t> thinned_;
  double density_ = 1;
  bool left_grid_ = false;
  bool missed_domain_ = false;
};

}  // namespace fuselab
