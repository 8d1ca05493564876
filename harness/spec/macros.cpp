#include "harness/spec/macros.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

using Kind = Symbol::Kind;

std::string number_text(double value) {
  if (const std::optional<std::string> name = value_name(value)) return *name;
  if (value == std::floor(value) && std::abs(value) < 0x1p63)
    return std::to_string(static_cast<std::int64_t>(value));
  return float_literal(static_cast<float>(value));
}

bool only_shapes_the_launch(const Manifest& kernel, std::size_t parameter) {
  const auto uses = [&](const Expression& expression) {
    return expression.mentions([&](const Symbol& symbol) { return symbol.is_parameter(parameter); });
  };
  const auto shapes = [&](const CallSpec& step) {
    return uses(step.threads) || std::ranges::any_of(step.local, uses);
  };
  if (std::ranges::none_of(kernel.steps, shapes)) return false;
  const std::string macro = to_upper(kernel.parameters[parameter].name);
  const auto names_it = [&](const std::string& text) { return text.find(macro) != std::string::npos; };
  const auto in_text = [&](const Define& define) {
    return std::holds_alternative<std::string>(define.value) && names_it(std::get<std::string>(define.value));
  };
  return kernel.source.self_contained && !kernel.source.identifiers.contains(macro) &&
         std::ranges::none_of(kernel.options, names_it) && std::ranges::none_of(kernel.defines, in_text);
}

}  // namespace

std::string float_literal(float value) {
  if (std::isnan(value)) return "(0.0f/0.0f)";
  if (std::isinf(value)) return value > 0 ? "(1.0f/0.0f)" : "(-1.0f/0.0f)";
  std::string digits = fmt::format("{}", value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return std::signbit(value) ? "(" + digits + "f)" : digits + "f";
}

Macros macros_for(const Binding& binding) {
  const Manifest& kernel = binding.kernel();
  const Case& c = binding.resolved().c;
  Macros macros;
  // The first of a macro's alternatives whose condition holds wins, also over the harness's own.
  for (const Define& define : kernel.defines) {
    if (macros.contains(define.name) || binding.evaluate(define.condition) == 0) continue;
    const auto* expression = std::get_if<Expression>(&define.value);
    macros[define.name] = expression != nullptr ? number_text(binding.evaluate(*expression))
                                                : std::get<std::string>(define.value);
  }
  const auto type_name = [&](DType type) {
    return std::string(kernel.backend == Backend::opencl ? traits(type).opencl_name : traits(type).neon_name);
  };
  macros.insert({{"DATA_TYPE", type_name(c.dtype)},
                 {"ACTIVATION_TYPE", std::string(traits(c.activation.type).name)},
                 {"A_VAL", float_literal(c.activation.a)},
                 {"B_VAL", float_literal(c.activation.b)}});
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    if (!only_shapes_the_launch(kernel, index))
      macros.try_emplace(to_upper(kernel.parameters[index].name),
                         number_text(binding.variant().values[index]));
  }
  // Any other kernel may have its own use for such names.
  if (c.op->info().defines_tensor_types || !kernel.supports.tensor_dtypes.empty()) {
    const ResolvedCase& resolved = binding.resolved();
    for (std::size_t tensor = 0; tensor < resolved.tensors.size(); ++tensor) {
      if (resolved.name(tensor).role != Role::derived)
        macros.try_emplace(to_upper(resolved.name(tensor).name) + "_TYPE",
                           type_name(resolved.tensors[tensor].dtype));
    }
  }
  return macros;
}

bool macros_vary_with_probes(const Manifest& kernel) {
  // Per-channel weights have a type of their own.
  const bool types_vary = kernel.supports.forms.at("per_channel").size() > 1;
  if (types_vary && !kernel.supports.tensor_dtypes.empty()) return true;
  const auto varies = [&](const Symbol& symbol) {
    if (symbol.kind == Kind::tensor_dtype) return types_vary;
    if (symbol.kind == Kind::field) return !kernel.op->info().fields[symbol.index].names_the_operation;
    return symbol.kind == Kind::operator_symbol || symbol.kind >= Kind::broadcast;
  };
  const auto picks_entry = [&](const CallSpec& call) {
    return call.condition.mentions(varies) ||
           std::ranges::any_of(call.entry.values,
                               [&](const Expression& value) { return value.mentions(varies); });
  };
  if (std::ranges::any_of(kernel.steps, picks_entry) || std::ranges::any_of(kernel.prepare, picks_entry))
    return true;
  return std::ranges::any_of(kernel.defines, [&](const Define& define) {
    const auto* expression = std::get_if<Expression>(&define.value);
    return define.condition.mentions(varies) || (expression != nullptr && expression->mentions(varies));
  });
}

}  // namespace fuselab
