#include "harness/spec/shape_condition.h"

#include <fmt/format.h>

#include <set>

#include "harness/spec/launch_plan.h"
#include "harness/spec/layouts.h"

namespace fuselab {
namespace {

bool follows_shape(const Symbol& symbol) {
  return symbol.depends_on_extents() || symbol.is_share() || symbol.kind == Symbol::Kind::broadcast;
}

std::string same_extent(const Shape& shape, std::size_t axis) {
  return fmt::format("s{}=={}", axis, shape[axis]);
}

}  // namespace

// Collects one variant's conditions. It asks of every shape what plan_launch asks of one.
class ShapeConditions::Writer {
 public:
  Writer(ShapeConditions& owner, const Variant& variant)
      : owner_(owner), binding_(variant, owner.resolved_) {}

  // Nothing where only the case's own shape is known to be valid.
  std::optional<std::string> text(std::optional<std::int64_t> largest_tensor) {
    const Manifest& kernel = binding_.kernel();
    if (!kernel.supports.shapes.empty()) return std::nullopt;
    if (const std::vector<bool>& claimed = kernel.supports.forms.at("broadcast"); claimed.size() == 1)
      require_same(formula(Symbol{Symbol::Kind::broadcast}));
    for (const Expression& requirement : kernel.requirements) {
      if (!requirement.mentions(follows_shape)) continue;
      const ShapeFormula value = formula(requirement.tree());
      // NaN is no truth here, though it is one inside an expression.
      require(value.is_whole ? value.truth() : ShapeFormula(">", {ShapeFormula("*", {value, value}), 0}));
    }
    for (std::size_t tensor = 0; largest_tensor && tensor < binding_.resolved().tensors.size(); ++tensor) {
      require({"<=", {formula(Symbol{Symbol::Kind::size, tensor}), static_cast<double>(*largest_tensor)}});
    }
    for (const auto& [name, size] : kernel.buffers) require_whole(size, {.low = 0});
    for (const auto& [tensor, padding] : kernel.padding) {
      require_whole(padding.row_multiple, {1, kLargestPadding});
      require_whole(padding.read_after_bytes, {0, kLargestPadding});
      for (const Expression& border : padding.border) require_whole(border, {0, kLargestPadding});
    }
    for (const auto& [tensor, layout] : kernel.layouts) require_whole(layout.size, {1, kLargestLayout});
    for (const CallSpec& call : kernel.prepare) require_call(call);
    for (const CallSpec& call : kernel.steps) require_call(call);
    if (needs_quantization_) return std::nullopt;
    return terms_.empty() ? "1" : join({terms_.begin(), terms_.end()}, "&&");
  }

 private:
  ShapeFormula formula(const Symbol& symbol) {
    if (symbol.is_share()) return share_.at(symbol.kind == Symbol::Kind::begin ? 0 : 1);
    if (symbol.depends_on_quantization() && is_quantized(binding_.resolved().c.dtype)) {
      needs_quantization_ = true;
      return kNaN;
    }
    if (!follows_shape(symbol)) return binding_.value_of(symbol);
    const ShapeSamples::Fit& fit = owner_.fit(binding_.variant(), symbol);
    for (const std::size_t axis : fit.fixed_axes) terms_.insert(same_extent(shape(), axis));
    return fit.formula;
  }

  ShapeFormula formula(const Term& term) {
    if (term.operation == nullptr) return formula(term.symbol);
    std::vector<ShapeFormula> operands{formula(term.operands[0])};
    if (term.operation->apply == nullptr && operands[0].term.is_constant()) {
      const bool holds = operands[0].term.symbol.value != 0;
      if (term.operation->name == "?") return formula(term.operands[holds ? 1 : 2]);
      return holds == (term.operation->name == "&&") ? formula(term.operands[1]).truth()
                                                     : operands[0].truth();
    }
    while (operands.size() < term.operands.size())
      operands.push_back(formula(term.operands[operands.size()]));
    return {term.operation->name, std::move(operands)};
  }

  const Shape& shape() const { return binding_.resolved().c.shape; }

  void require(const ShapeFormula& truth) {
    if (truth.range.low == 1) return;
    terms_.insert(truth.term.operation != nullptr && truth.term.operation->name == "||"
                      ? "(" + truth.text() + ")"
                      : truth.text());
  }

  void require_same(const ShapeFormula& value) { require({"==", {value, value.at(shape())}}); }

  void require_whole(const ShapeFormula& value, Range limits) {
    if (!value.is_whole) require({"==", {ShapeFormula("%", {value, 1}), 0}});
    require({">=", {value, limits.low}});
    if (limits.high < kInfinity) require({"<=", {value, limits.high}});
  }

  void require_whole(const Expression& expression, Range limits) {
    if (expression.mentions(follows_shape)) require_whole(formula(expression.tree()), limits);
  }

  // The device's limit is not known here, but what was launched lay within it.
  void require_no_larger(const Expression& size) {
    if (!size.mentions(follows_shape)) return;
    const ShapeFormula value = formula(size.tree());
    require_whole(value, {std::min(1.0, value.at(shape())), value.at(shape())});
  }

  // Other shapes must decide as the case's own does.
  bool applies(const Expression& condition) {
    if (!condition.mentions(follows_shape))
      return condition.mentions(&Symbol::depends_on_quantization) || binding_.evaluate(condition) != 0;
    const ShapeFormula holds = formula(condition.tree()).truth();
    require_same(holds);
    return holds.at(shape()) != 0;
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
    for (const Expression& value : call.entry.values) {
      if (value.mentions(follows_shape)) require_same(formula(value.tree()));
    }
    for (const Expression& size : call.global) require_whole(size, {.low = 0});
    for (std::size_t dimension = 0; dimension < call.local.size(); ++dimension) {
      require_no_larger(call.local[dimension]);
      if (!call.exact_global) continue;
      const ShapeFormula local = formula(call.local[dimension].tree());
      const auto is_zero = [&](const Expression& size) { return formula(size.tree()).at(shape()) == 0; };
      if (std::ranges::none_of(call.local, is_zero))
        require({"==", {ShapeFormula("%", {formula(call.global[dimension].tree()), local}), 0}});
    }
    const ShapeFormula work = call.work ? formula(call.work->tree()) : 1;
    const ShapeFormula threads = formula(call.threads.tree());
    require_whole(work, {.low = 0});
    require_whole(threads, {1, kMostThreads});
    const double count = threads.at(shape());
    for (int thread = 0; thread < count; ++thread) {
      // With less work than threads, each takes one item.
      const auto boundary = [&](double position) {
        const ShapeFormula even("floor", {ShapeFormula("/", {ShapeFormula("*", {work, position}), count})});
        ShapeFormula item =
            position == count ? work : ShapeFormula("max", {even, ShapeFormula("min", {work, position})});
        item.range = item.range.within({0, kLargestWhole});
        return item;
      };
      share_ = {boundary(thread), boundary(thread + 1)};
      for (const ArgumentSpec& argument : call.arguments) {
        // The shares above are those of this number of threads.
        if (computes_with_share(argument)) require_same(threads);
        if (thread == 0 || argument.mentions(&Symbol::is_share)) require_argument(argument);
      }
    }
  }

  ShapeConditions& owner_;
  Binding binding_;
  std::vector<ShapeFormula> share_;
  std::set<std::string> terms_;
  // A condition would depend on the quantization, which may be open.
  bool needs_quantization_ = false;
};

const ShapeSamples::Fit& ShapeConditions::fit(const Variant& variant, const Symbol& symbol) {
  if (!samples_) samples_.emplace(resolved_.c);
  const std::tuple key(symbol.kind, symbol.index, symbol.dimension,
                       variant.kernel->padding.empty() ? Variant{} : variant);
  if (const auto found = fits_.find(key); found != fits_.end()) return found->second;
  const auto quantity = [&](const ResolvedCase& other) { return Binding(variant, other).value_of(symbol); };
  return fits_.emplace(key, samples_->fit(quantity)).first->second;
}

std::string ShapeConditions::of(const Variant& variant, std::optional<std::int64_t> largest_tensor) {
  Names own_shape;
  Names extents;
  for (std::size_t axis = 0; axis < resolved_.c.shape.size(); ++axis) {
    own_shape.push_back(same_extent(resolved_.c.shape, axis));
    extents.push_back(fmt::format("s{}", axis));
  }
  try {
    // Reading it again shows that it is within the limits on expressions.
    const std::string text = Writer(*this, variant).text(largest_tensor).value_or(join(own_shape, "&&"));
    return Expression(text, "", Scope(extents)).text();
  } catch (const InputError&) {
    // It is past them, or the manifest's padding has no value at some other shape.
    return join(own_shape, "&&");
  }
}

}  // namespace fuselab
