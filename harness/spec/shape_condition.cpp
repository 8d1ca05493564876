#include "harness/spec/shape_condition.h"

#include <fmt/format.h>

#include "harness/spec/launch_plan.h"
#include "harness/spec/layouts.h"

namespace fuselab {
namespace {

// It asks of all extents what plan_launch asks of one case.
class ConditionWriter {
 public:
  explicit ConditionWriter(const VariantFormulas& formulas)
      : formulas_(formulas), all_(formulas.of_case().same_form) {}

  Conditions write() {
    const Manifest& kernel = formulas_.binding().kernel();
    const Shape& shape = formulas_.binding().resolved().c.shape;
    for (std::size_t axis = 0; axis < shape.size() && !kernel.supports.shapes.empty(); ++axis)
      require_same({{Symbol::Kind::variable, axis}, {1, kMostElements}});
    if (kernel.supports.forms.at("broadcast").size() == 1) require_same(formulas_.of_case().broadcast);
    for (const Expression& requirement : kernel.requirements) all_.require(formula(requirement).holds());
    for (const auto& [name, size] : kernel.buffers) require_whole(size, {.low = 0});
    for (const auto& [tensor, padding] : kernel.padding) {
      require_whole(padding.row_multiple, {1, kLargestPadding});
      require_whole(padding.read_after_bytes, {0, kLargestPadding});
      for (const Expression& border : padding.border) require_whole(border, {0, kLargestPadding});
    }
    for (const auto& [tensor, layout] : kernel.layouts) {
      if (layout.lanes == 0 && !formulas_.of_case().shapes[tensor].empty())
        require_whole(layout.size, {1, kLargestLayout});
    }
    for (const CallSpec& call : kernel.prepare) require_call(call);
    for (const CallSpec& call : kernel.steps) require_call(call);
    return std::move(all_);
  }

 private:
  ShapeFormula formula(const Expression& expression) const {
    return ShapeFormula::of(expression.tree(), [&](const Symbol& symbol) {
      return symbol.is_share() ? share_.at(symbol.kind == Symbol::Kind::begin ? 0 : 1) : formulas_(symbol);
    });
  }

  void require_same(const ShapeFormula& value) {
    if (!value.term.is_constant()) all_.require({"==", {value, formulas_.own_value(value)}});
  }

  // A constant has been launched as it is.
  void require_whole(const Expression& expression, Range limits) {
    if (const ShapeFormula value = formula(expression); !value.term.is_constant())
      all_.require_whole(value, limits);
  }

  // The device's limit is not known here, but what was launched lay within it.
  void require_no_larger(const Expression& size) {
    const double own = formulas_.own_value(formula(size));
    require_whole(size, {std::min(1.0, own), own});
  }

  // Other extents must decide as the case's own do.
  bool applies(const Expression& condition) {
    const ShapeFormula holds = formula(condition).truth();
    require_same(holds);
    return formulas_.own_value(holds) != 0;
  }

  void require_argument(const ArgumentSpec& argument) {
    if (!applies(argument.condition)) return;
    for (const Expression& value : argument.values) {
      if (argument.type == nullptr) {
        require_no_larger(value);
      } else if (argument.type->is_integer()) {
        require_whole(value, {argument.type->lowest, argument.type->highest});
      }
    }
    for (const ArgumentSpec& member : argument.members) require_argument(member);
  }

  static bool computes_with_share(const ArgumentSpec& argument) {
    const auto computes = [](const Expression& value) {
      return value.tree().operation != nullptr && value.mentions(&Symbol::is_share);
    };
    return std::ranges::any_of(argument.values, computes) ||
           std::ranges::any_of(argument.members, computes_with_share);
  }

  void require_call(const CallSpec& call) {
    if (!applies(call.condition)) return;
    // Another entry would be another function than was checked.
    for (const Expression& value : call.entry.values) require_same(formula(value));
    for (const Expression& size : call.global) require_whole(size, {.low = 0});
    const auto is_zero = [&](const Expression& size) { return formulas_.own_value(formula(size)) == 0; };
    for (std::size_t dimension = 0; dimension < call.local.size(); ++dimension) {
      require_no_larger(call.local[dimension]);
      if (call.exact_global && std::ranges::none_of(call.local, is_zero))
        all_.require({"==", {formula(call.global[dimension]) % formula(call.local[dimension]), 0}});
    }
    const ShapeFormula work = call.work ? formula(*call.work) : 1;
    const ShapeFormula threads = formula(call.threads);
    all_.require_whole(work, {.low = 0});
    all_.require_whole(threads, {1, kMostThreads});
    const double count = std::max(1.0, formulas_.own_value(threads));
    for (int thread = 0; thread < count; ++thread) {
      // With less work than threads, each takes one item.
      const auto boundary = [&](double position) {
        const ShapeFormula even("max", {floor_div(work * position, count), {"min", {work, position}}});
        return (position == count ? work : position == 0 ? 0 : even).whole_within({0, kLargestWhole});
      };
      share_ = {boundary(thread), boundary(thread + 1)};
      for (const ArgumentSpec& argument : call.arguments) {
        // The shares above are those of this number of threads.
        if (computes_with_share(argument)) require_same(threads);
        if (thread == 0 || argument.mentions(&Symbol::is_share)) require_argument(argument);
      }
    }
  }

  const VariantFormulas& formulas_;
  Conditions all_;
  Formulas share_;
};

}  // namespace

Conditions launch_conditions(const VariantFormulas& formulas) { return ConditionWriter(formulas).write(); }

Scope condition_scope(std::size_t extents) {
  Names names;
  while (names.size() < extents) names.push_back(fmt::format("s{}", names.size()));
  names.emplace_back(kOtherQuantization);
  return Scope(names);
}

std::string ShapeConditions::of(const Variant& variant, std::int64_t largest_tensor) const {
  const Case& c = formulas_.resolved.c;
  const Shape& extents = formulas_.extents;
  Names own_extents;
  for (std::size_t axis = 0; axis < extents.size(); ++axis)
    own_extents.push_back(fmt::format("s{}=={}", axis, extents[axis]));
  try {
    const VariantFormulas formulas(variant, formulas_, false);
    Conditions all = launch_conditions(formulas);
    for (std::size_t tensor = 0; largest_tensor > 0 && tensor < formulas_.shapes.size(); ++tensor)
      all.require({"<=", {formulas.size(tensor), static_cast<double>(largest_tensor)}});
    for (const auto& [text, truth] : formulas_.defined.terms()) all.require(truth);
    Names terms;
    bool takes_any_quantization = is_quantized(c.dtype);
    for (const auto& [text, truth] : all.terms()) {
      if (!truth.term.mentions(&Symbol::depends_on_quantization)) {
        terms.push_back(
            truth.term.operation != nullptr && truth.term.operation->name == "||" ? "(" + text + ")" : text);
        continue;
      }
      takes_any_quantization = false;
      if (truth.term.mentions([](const Symbol& symbol) { return symbol.kind == Symbol::Kind::variable; }))
        return join(own_extents, "&&");
    }
    for (std::size_t axis = c.shape.size(); axis < extents.size(); ++axis)
      terms.push_back(fmt::format("s{}>=1", axis));
    if (takes_any_quantization) terms.push_back(fmt::format("{}<=1", kOtherQuantization));
    // Reading it again shows that it is within the limits on expressions.
    return Expression(terms.empty() ? "1" : join(terms, "&&"), "", condition_scope(extents.size())).text();
  } catch (const InputError&) {
    return join(own_extents, "&&");
  }
}

}  // namespace fuselab
