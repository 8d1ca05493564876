#include <fmt/format.h>

#include "reference/common/geometry.h"
#include "reference/common/output.h"
#include "reference/common/scales.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

enum Slot : std::uint8_t { lhs, rhs, mul, add, dst, sum };

constexpr double kCoefficientSpread = 2;

class AddMulAdd final : public Operator {
 public:
  // The three shapes can only be stated as what they must be; a model's importer or a user who
  // writes another gets the rule that it breaks.
  AddMulAdd()
      : Operator({.name = "add_mul_add",
                  .summary = "sum = lhs + rhs; dst = f(sum * mul + add), by the fastest dimension",
                  .tensors = {{"lhs"},
                              {"rhs"},
                              {"mul", Role::coefficients},
                              {"add", Role::coefficients},
                              {"dst", Role::output},
                              {"sum", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16, DType::qasymm8, DType::qasymm8_signed},
                  .fields = {flag_field("has_sum"),
                             choice_field("policy", {"saturate", "wrap"}),
                             {"rhs_shape", FieldKind::shape, Shape{}},
                             {"mul_shape", FieldKind::shape, Shape{}},
                             {"add_shape", FieldKind::shape, Shape{}}},
                  .can_be_in_place = true}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    const TensorSpec data{c.shape, c.dtype};
    const TensorSpec coefficients = vector_spec(c.shape.back(), is_quantized(c.dtype) ? DType::f32 : c.dtype);
    return {data, data, coefficients, coefficients, data, c.flag("has_sum") ? data : TensorSpec{{}, c.dtype}};
  }

  void choose_quantization(Case& c, InputKind kind) const override {
    const Range left = choose_input_span(c, "lhs", kind, 0);
    const Range right = choose_input_span(c, "rhs", kind, 1);
    const Range sums{left.low + right.low, left.high + right.high};
    if (c.flag("has_sum")) choose_output_scale(c, "sum", kind, sums);
    const auto result = [&](double total, double factor) { return c.activation(total * factor); };
    choose_output_scale(c, "dst", kind, range_of(result, sums, {-1, kCoefficientSpread}));
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    const std::vector<TensorSpec> specs = tensors(c);
    const bool half = draw.precision().half_arithmetic;
    const Values data{.spread = draw.spread() / 2, .most = half ? 0x1p8 : 0x1p16};
    // Larger coefficients would only saturate a quantized result, or overflow a conversion to int.
    const double most = half || is_quantized(c.dtype) ? 32 : 0x1p16;
    const Values coefficients{.spread = kCoefficientSpread, .most = most};
    Inputs inputs;
    inputs.push_back(draw.tensor(lhs, specs[lhs], quantized_as(c, "lhs", data)));
    inputs.push_back(draw.tensor(rhs, specs[rhs], quantized_as(c, "rhs", data)));
    for (const Slot slot : {mul, add}) inputs.push_back(draw.tensor(slot, specs[slot], coefficients));
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const std::vector<TensorSpec> specs = tensors(c);
    const RealReader left(c, "lhs", inputs[lhs], arithmetic);
    const RealReader right(c, "rhs", inputs[rhs], arithmetic);
    const RealReader factors(c, "mul", inputs[mul], arithmetic);
    const RealReader offsets(c, "add", inputs[add], arithmetic);
    Output results(specs[dst], arithmetic, piece);
    Output sums(specs[sum], arithmetic, piece);
    const auto total = [&](std::int64_t index) { return arithmetic.add(left[index], right[index]); };
    sums.fill(total);
    // The sum goes on unrounded: it is not requantised before the multiply.
    results.fill([&](std::int64_t index) {
      const std::int64_t channel = index % c.shape.back();
      return arithmetic.add(arithmetic.multiply(total(index), factors[channel]), offsets[channel]);
    });
    std::vector<Expected> outputs = one_output(results.activate(c.activation).finish(c, "dst"));
    outputs.push_back(sums.finish(c, "sum"));
    return outputs;
  }

  std::vector<Axis> axes(const Case& c) const override { return plain_axes(c.shape); }
  void resize(Case& c, const Shape& extents) const override { c.shape = extents; }
  std::vector<Case> other_forms(const Case& c) const override { return other_ranks(c, 1, kMaxRank); }

 private:
  void validate(Case& c) const override {
    if (c.choice("policy") != "saturate")
      throw CaseError("policy", "add_mul_add can only saturate, not wrap");
    require_clamping_activation(c, "add_mul_add");
    if (const Shape& right = c.extents("rhs_shape"); !right.empty() && right != c.shape) {
      throw CaseError("rhs_shape", fmt::format("add_mul_add does not broadcast: rhs is {} but lhs is {}",
                                               shape_text(right), shape_text(c.shape)));
    }
    const Shape& factors = c.extents("mul_shape");
    const Shape& offsets = c.extents("add_shape");
    if (!factors.empty() && !offsets.empty() && factors != offsets) {
      throw CaseError("add_shape", fmt::format("mul and add must have the same shape, not {} and {}",
                                               shape_text(factors), shape_text(offsets)));
    }
    for (const char* field : {"mul_shape", "add_shape"}) {
      const Shape& shape = c.extents(field);
      if (shape.size() > 1) throw CaseError(field, "the coefficients must be 1-D, not " + shape_text(shape));
      if (shape.size() == 1 && shape.front() != c.shape.back()) {
        throw CaseError(field,
                        fmt::format("the coefficients' length must be lhs's fastest dimension, {}, not {}",
                                    c.shape.back(), shape.front()));
      }
    }
    for (const char* field : {"rhs_shape", "mul_shape", "add_shape"}) c.fields.at(field) = Shape{};
  }
};

}  // namespace

const Operator& add_mul_add_operator() {
  static const AddMulAdd instance;
  return instance;
}

}  // namespace fuselab
