#include <fmt/format.h>

#include <bit>
#include <set>

#include "reference/common/geometry.h"
#include "reference/common/output.h"
#include "reference/common/scales.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

enum class Function : std::uint8_t { add, sub, mul, div, min, max, squared_diff, pow, prelu };

const std::vector<std::string>& function_names() {
  static const std::vector<std::string> names{"add", "sub",          "mul", "div",  "min",
                                              "max", "squared_diff", "pow", "prelu"};
  return names;
}

Function function_of(const Case& c) {
  return static_cast<Function>(std::ranges::find(function_names(), c.choice("function")) -
                               function_names().begin());
}

std::vector<Field> elementwise_fields() {
  Field function = choice_field("function", function_names(), false);
  function.names_the_operation = true;
  // No extents stand for the shape of lhs.
  return {function, {"rhs_shape", FieldKind::shape, Shape{}}, choice_field("policy", {"saturate", "wrap"})};
}

const Shape& rhs_shape(const Case& c) {
  return c.extents("rhs_shape").empty() ? c.shape : c.extents("rhs_shape");
}

Shape result_shape(const Case& c) {
  const Shape& rhs = rhs_shape(c);
  Shape result(std::max(c.shape.size(), rhs.size()));
  for (std::size_t dimension = 0; dimension < result.size(); ++dimension) {
    const std::int64_t left = extent_from_last(c.shape, dimension);
    const std::int64_t right = extent_from_last(rhs, dimension);
    if (left != right && left != 1 && right != 1) {
      throw CaseError("rhs_shape",
                      fmt::format("{} and {} cannot broadcast: {} and {} differ, and neither is 1",
                                  shape_text(c.shape), shape_text(rhs), left, right));
    }
    result[result.size() - 1 - dimension] = std::max(left, right);
  }
  return result;
}

Bounded real_result(Function function, Bounded left, Bounded right, const Arithmetic& arithmetic) {
  switch (function) {
    case Function::add:
      return arithmetic.add(left, right);
    case Function::sub:
      return arithmetic.subtract(left, right);
    case Function::mul:
      return arithmetic.multiply(left, right);
    case Function::div:
      return arithmetic.divide(left, right);
    case Function::min:
      return Arithmetic::minimum(left, right);
    case Function::max:
      return Arithmetic::maximum(left, right);
    case Function::squared_diff: {
      const Bounded difference = arithmetic.subtract(left, right);
      return arithmetic.multiply(difference, difference);
    }
    case Function::pow:
      return arithmetic.power(left, right);
    default:
      return bounded_prelu(left, right, arithmetic);
  }
}

std::optional<std::int64_t> exact_result(Function function, std::int64_t left, std::int64_t right) {
  switch (function) {
    case Function::add:
      return left + right;
    case Function::sub:
      return left - right;
    case Function::mul:
      return left * right;
    case Function::div:
      if (right == 0 || left / right > std::numeric_limits<std::int32_t>::max()) return std::nullopt;
      return left / right;
    case Function::min:
      return std::min(left, right);
    case Function::max:
      return std::max(left, right);
    case Function::squared_diff: {
      // A square past 2^62 keeps its low bits for wrapping, and stays large enough to saturate.
      constexpr std::uint64_t kLarge = 1ULL << 62U;
      const auto distance = static_cast<std::uint64_t>(std::abs(left - right));
      const std::uint64_t square = distance * distance;
      return static_cast<std::int64_t>(square < kLarge ? square : square % kLarge + kLarge);
    }
    default:
      return left > 0 ? left : left * right;
  }
}

double wrapped(std::int64_t value, DType type) {
  const auto lowest = static_cast<std::int64_t>(traits(type).lowest);
  const std::int64_t mask = static_cast<std::int64_t>(traits(type).highest) - lowest;
  return static_cast<double>(((value - lowest) & mask) + lowest);
}

// Keeps every result in the domain of the function and of the activation, and, in half arithmetic,
// within the range of half.
std::array<Values, 2> operand_values(const Case& c, const Draw& draw) {
  const bool half = draw.precision().half_arithmetic;
  Values left{.spread = draw.spread(), .sign = draw.result_sign()};
  Values right = left;
  switch (function_of(c)) {
    case Function::sub:
      if (right.sign == Sign::positive) right.sign = Sign::negative;
      [[fallthrough]];
    case Function::add:
      if (half) left.most = right.most = 32000;
      break;
    case Function::mul:
    case Function::prelu:
      right.spread = 2;
      [[fallthrough]];
    case Function::squared_diff:
      if (half) left.most = right.most = 120;
      break;
    case Function::div:
      right = {.spread = 4, .least = half ? 0x1p-7 : 0x1p-40, .sign = right.sign, .nonzero = true};
      if (half) left.most = 250;
      break;
    case Function::pow: {
      // A negative base is in the domain where the exponent is whole.
      const bool whole = draw.kind() == InputKind::small_integers && !c.range;
      left = {.spread = 4,
              .least = half ? 0.25 : 0x1p-16,
              .most = half ? 8 : 0x1p16,
              .sign = whole ? left.sign : Sign::positive,
              .sign_is_domain = true};
      right = {.spread = 3, .most = half ? 4.0 : 7.0};
      break;
    }
    default:
      break;
  }
  return {quantized_as(c, "lhs", left), quantized_as(c, "rhs", right)};
}

class Elementwise final : public Operator {
 public:
  Elementwise()
      : Operator({.name = "elementwise",
                  .summary = "dst = f(function(lhs, rhs)), with broadcasting",
                  .tensors = {{"lhs"}, {"rhs"}, {"dst", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16, DType::qasymm8, DType::qasymm8_signed,
                             DType::u8, DType::s8, DType::s16, DType::s32},
                  .fields = elementwise_fields(),
                  .can_be_in_place = true}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    return {{c.shape, c.dtype}, {rhs_shape(c), c.dtype}, {result_shape(c), c.dtype}};
  }

  bool broadcasts(const Case& c) const override {
    const std::int64_t size = element_count(result_shape(c));
    return element_count(c.shape) != size || element_count(rhs_shape(c)) != size;
  }

  void choose_quantization(Case& c, InputKind kind) const override {
    const Range left = choose_input_span(c, "lhs", kind, 0);
    const Range right = choose_input_span(c, "rhs", kind, 1);
    const Arithmetic arithmetic({});
    const Function function = function_of(c);
    const auto result = [&](double x, double y) {
      return c.activation(real_result(function, {x}, {y}, arithmetic).value);
    };
    choose_output_scale(c, "dst", kind, range_of(result, left, right));
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    const std::vector<TensorSpec> specs = tensors(c);
    const std::array<Values, 2> values = operand_values(c, draw);
    Inputs inputs;
    for (const std::size_t side : {0, 1}) inputs.push_back(draw.tensor(side, specs[side], values.at(side)));
    if (function_of(c) == Function::div && c.dtype == DType::s32) {
      // INT_MIN / -1 traps on some processors.
      for (std::int64_t index = 0; index < inputs[0].size(); ++index) {
        if (inputs[0][index] == traits(DType::s32).lowest) inputs[0].set(index, inputs[0][index] + 1);
      }
    }
    if (function_of(c) == Function::pow) keep_zero_base_in_domain(specs, values[0], inputs, draw);
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const std::vector<TensorSpec> specs = tensors(c);
    const Function function = function_of(c);
    const std::int64_t size = specs[2].size();
    const std::array<bool, 2> whole{inputs[0].size() == size, inputs[1].size() == size};
    const auto source = [&](std::size_t side, std::int64_t index) {
      return whole.at(side) ? index : broadcast_index(index, specs[2].shape, specs[side].shape);
    };
    if (is_float(c.dtype) || is_quantized(c.dtype)) {
      const RealReader lhs(c, "lhs", inputs[0], arithmetic);
      const RealReader rhs(c, "rhs", inputs[1], arithmetic);
      Output output(specs[2], arithmetic, piece);
      output.fill([&](std::int64_t index) {
        return real_result(function, lhs[source(0, index)], rhs[source(1, index)], arithmetic);
      });
      return one_output(output.activate(c.activation).finish(c, "dst"));
    }
    const bool wraps = c.choice("policy") == "wrap";
    const DType type = specs[2].dtype;
    Output output(specs[2], arithmetic, piece);
    output.fill([&](std::int64_t index) {
      const std::optional<std::int64_t> exact =
          exact_result(function, static_cast<std::int64_t>(inputs[0][source(0, index)]),
                       static_cast<std::int64_t>(inputs[1][source(1, index)]));
      if (!exact) return kOutsideDomain;
      const double narrowed = wraps ? wrapped(*exact, type) : saturate(static_cast<double>(*exact), type);
      return Bounded{saturate(c.activation(narrowed), type), 0};
    });
    return one_output(output.as_set());
  }

  std::vector<Axis> axes(const Case& c) const override { return plain_axes(result_shape(c)); }

  // An operand that broadcasts keeps its extents of 1.
  void resize(Case& c, const Shape& extents) const override {
    const std::int64_t size = element_count(result_shape(c));
    const auto resized = [&](Shape operand) {
      if (element_count(operand) == size) return extents;
      for (std::size_t dimension = 0; dimension < operand.size(); ++dimension) {
        std::int64_t& extent = operand[operand.size() - 1 - dimension];
        if (extent != 1) extent = extent_from_last(extents, dimension);
      }
      return operand;
    };
    Shape rhs = resized(rhs_shape(c));
    c.shape = resized(c.shape);
    c.fields.at("rhs_shape") = std::move(rhs);
  }

  std::vector<Case> other_forms(const Case& c) const override {
    Case plain = c;
    plain.shape = Shape(result_shape(c).size(), 2);
    plain.fields.at("rhs_shape") = Shape{};
    std::vector<Case> forms = other_ranks(plain, 1, kMaxRank);
    forms.push_back(plain);
    const auto both_orders = [&](const Shape& one, const Shape& other) {
      for (const bool swapped : {false, true}) {
        forms.push_back(plain);
        forms.back().shape = swapped ? other : one;
        forms.back().fields.at("rhs_shape") = swapped ? one : other;
      }
    };
    for (const std::size_t rank : std::set<std::size_t>{plain.shape.size(), 4}) {
      const Shape full(rank, 2);
      // Every set of up to four axes; of more, each alone and all but each.
      for (unsigned kept = 1; kept + 1 < 1U << rank; ++kept) {
        if (rank > 4 && std::popcount(kept) != 1 && std::popcount(kept) + 1 != std::ssize(full)) continue;
        Shape part;
        for (std::size_t axis = 0; axis < rank; ++axis) part.push_back(1 + (kept >> axis & 1U));
        both_orders(full, part);
      }
      both_orders(full, {1});
      both_orders(full, {2});
    }
    both_orders({2, 1, 2}, {1, 2, 2});
    both_orders({2, 1}, {1, 2});
    both_orders({2, 1, 2, 1, 2, 2}, {1, 2, 2, 2, 1, 2});
    // Inner axes that can be joined into one row, and outer ones that then need that row's stride.
    both_orders(Shape(5, 2), {2, 1, 2, 2, 2});
    both_orders(Shape(5, 2), {1, 2, 1, 1, 1});
    return forms;
  }

  bool field_matters(const Case& c, std::string_view name) const override {
    return name != "policy" || function_of(c) <= Function::mul;
  }

 private:
  static void keep_zero_base_in_domain(const std::vector<TensorSpec>& specs, Values bases, Inputs& inputs,
                                       Draw& draw) {
    bases.nonzero = true;
    for (std::int64_t index = 0; index < specs[2].size(); ++index) {
      const std::int64_t base = broadcast_index(index, specs[2].shape, specs[0].shape);
      const double exponent = inputs[1][broadcast_index(index, specs[2].shape, specs[1].shape)];
      if (inputs[0][base] == 0 && exponent != 0 && exponent < 0.125) draw.put(0, inputs[0], base, 1, bases);
    }
  }

  void validate(Case& c) const override {
    result_shape(c);
    if (c.extents("rhs_shape") == c.shape) c.fields.at("rhs_shape") = Shape{};
    if (is_float(c.dtype)) {
      c.fields.at("policy") = std::string("saturate");
      return;
    }
    const Function function = function_of(c);
    const std::string_view type = traits(c.dtype).name;
    if (function == Function::pow)
      throw CaseError("function", fmt::format("pow is defined for floats, not {}", type));
    if (function == Function::div && c.dtype != DType::s32) {
      throw CaseError("function", fmt::format("div is defined for floats and s32, not {}", type));
    }
    require_clamping_activation(c, fmt::format("elementwise in {}", type));
    if (is_quantized(c.dtype)) {
      if (c.choice("policy") == "wrap")
        throw CaseError("policy", "a quantized result always saturates; it cannot wrap");
    } else if (c.activation.a != std::floor(c.activation.a) || c.activation.b != std::floor(c.activation.b)) {
      throw CaseError("activation", fmt::format("a and b must be whole numbers for {}", type));
    }
  }
};

}  // namespace

const Operator& elementwise_operator() {
  static const Elementwise instance;
  return instance;
}

}  // namespace fuselab
