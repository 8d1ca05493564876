// The host operators that work element by element.
#include <map>

#include "reference/host/host_op.h"

namespace fuselab {
namespace {

using Operands = const std::array<double, 3>&;

struct HostFunction {
  std::size_t operands;
  std::function<double(Operands)> of;
};

const std::map<std::string, HostFunction>& host_functions() {
  static const std::map<std::string, HostFunction> functions{
      {"convert", {1, [](Operands x) { return x[0]; }}},
      {"exp", {1, [](Operands x) { return std::exp(x[0]); }}},
      {"log", {1, [](Operands x) { return std::log(x[0]); }}},
      {"erf", {1, [](Operands x) { return std::erf(x[0]); }}},
      {"sin", {1, [](Operands x) { return std::sin(x[0]); }}},
      {"cos", {1, [](Operands x) { return std::cos(x[0]); }}},
      {"tan", {1, [](Operands x) { return std::tan(x[0]); }}},
      {"atan", {1, [](Operands x) { return std::atan(x[0]); }}},
      {"floor", {1, [](Operands x) { return std::floor(x[0]); }}},
      {"ceil", {1, [](Operands x) { return std::ceil(x[0]); }}},
      {"round", {1, [](Operands x) { return std::nearbyint(x[0]); }}},
      {"sign", {1, [](Operands x) { return x[0] > 0   ? 1
                                           : x[0] < 0 ? -1
                                                      : x[0]; }}},
      {"isnan", {1, [](Operands x) { return std::isnan(x[0]); }}},
      {"not", {1, [](Operands x) { return x[0] == 0; }}},
      {"and", {2, [](Operands x) { return x[0] != 0 && x[1] != 0; }}},
      {"or", {2, [](Operands x) { return x[0] != 0 || x[1] != 0; }}},
      {"xor", {2, [](Operands x) { return (x[0] != 0) != (x[1] != 0); }}},
      {"equal", {2, [](Operands x) { return x[0] == x[1]; }}},
      {"not_equal", {2, [](Operands x) { return x[0] != x[1]; }}},
      {"less", {2, [](Operands x) { return x[0] < x[1]; }}},
      {"less_equal", {2, [](Operands x) { return x[0] <= x[1]; }}},
      {"greater", {2, [](Operands x) { return x[0] > x[1]; }}},
      {"greater_equal", {2, [](Operands x) { return x[0] >= x[1]; }}},
      {"difference", {2, [](Operands x) { return x[0] - x[1]; }}},
      {"where", {3, [](Operands x) { return x[0] != 0 ? x[1] : x[2]; }}}};
  return functions;
}

}  // namespace

HostOp function_op(const std::string& name, const std::vector<Shape>& inputs) {
  const HostFunction* function = &host_functions().at(name);
  if (inputs.size() != function->operands)
    throw CaseError("", "the number of its inputs must be " + std::to_string(function->operands));
  const Shape to = common_shape(inputs);
  const auto compute = [=](const std::vector<Reals>& values) {
    Reals output(values.size() == 1 ? std::ssize(values[0]) : element_count(to));
    std::array<double, 3> operands{};
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      for (std::size_t side = 0; side < values.size(); ++side)
        operands.at(side) =
            values[side]
                  [values[side].size() == output.size() ? index : broadcast_index(index, to, inputs[side])];
      output[index] = function->of(operands);
    }
    return output;
  };
  HostOp host_op{name, to, compute};
  host_op.is_pointwise = inputs.size() == 1;
  host_op.permuted = [=](const Shape& order) {
    std::vector<Shape> moved = inputs;
    for (Shape& shape : moved) shape = permute(with_rank(shape, order.size()), order);
    return function_op(name, moved);
  };
  return host_op;
}

}  // namespace fuselab
