#include "harness/gate/activation_constants.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

constexpr std::size_t kMostListed = 8;
constexpr std::size_t kMostAtLimits = 3;
// Limits further out only keep a constant inside its type.
constexpr double kFarthestLimit = 1024;

using Pairs = std::vector<std::array<float, 2>>;

bool is_a_or_b(const Symbol& symbol) {
  return symbol.kind == Symbol::Kind::a || symbol.kind == Symbol::Kind::b;
}

// The first two tell most: a value past 1, and a negative one. The others are for kernels that refuse those.
Pairs telling_constants(ActivationType type) {
  switch (type) {
    case ActivationType::brelu:
      return {{2.7F, 0}, {11.3F, 0}, {0.7F, 0}};
    case ActivationType::lu_brelu:
      return {{5.3F, 1.2F}, {-0.7F, -3.1F}, {2.7F, -1.6F}, {0.7F, -0.3F}};
    case ActivationType::hard_sigmoid:
      return {{1.3F, 0.35F}, {-0.15F, 0.6F}, {0.3F, 0.4F}};
    default:
      return {{1.702F, 0.67F}, {-0.7F, -1.3F}, {0.3F, 2.3F}, {0.05F, 0.2F}};
  }
}

class ActivationChoice {
 public:
  ActivationChoice(const Manifest& kernel, const Case& c) : variant_(first_variant(kernel)), case_(c) {}

  // Takes the first `most` that are new and claimed.
  void add(const Pairs& pairs, std::size_t most) {
    const Activation& own = case_.activation;
    const ActivationTraits& info = traits(own.type);
    const bool is_whole = !is_float(case_.dtype) && !is_quantized(case_.dtype);
    const auto value = [&](Constant use, float wanted) {
      return use == Constant::unused ? 0 : is_whole ? std::round(wanted) : wanted;
    };
    most += chosen.size();
    for (const auto& [a, b] : pairs) {
      const Activation other{own.type, value(info.a, a), value(info.b, b)};
      if (chosen.size() < most && other != own && std::ranges::count(chosen, other) == 0 && is_claimed(other))
        chosen.push_back(other);
    }
  }

  std::vector<Activation> chosen;

 private:
  bool is_claimed(const Activation& activation) const {
    Case form = case_;
    form.activation = activation;
    const std::optional<Case> c = resized(form, axis_values(form.op->axes(form), &Axis::value));
    if (!c) return false;
    const ResolvedCase resolved(*c);
    const auto holds = [&](const Expression& requirement) {
      // One that depends on more is left to each probe.
      return !requirement.mentions(is_a_or_b) || requirement.mentions(&Symbol::depends_on_quantization) ||
             Binding(variant_, resolved).evaluate(requirement) != 0;
    };
    return !unsupported_field(*variant_.kernel, resolved) &&
           std::ranges::all_of(variant_.kernel->requirements, holds);
  }

  Variant variant_;
  const Case& case_;
};

// On each limit that compares A or B with a number, and beside it.
Pairs constants_at(const std::vector<Limit>& limits, const Activation& own) {
  Pairs pairs;
  for (const Limit& limit : limits) {
    for (const auto& [name, number] :
         {std::tie(limit.left, limit.right), std::tie(limit.right, limit.left)}) {
      if (name.operation != nullptr || !is_a_or_b(name.symbol) ||
          number.mentions([](const Symbol& symbol) { return symbol.kind != Symbol::Kind::constant; }))
        continue;
      const double value = number.evaluate({});
      for (const double step : {0.0, 0.0625, -0.0625}) {
        const auto near = static_cast<float>(value + step);
        if (std::abs(value) <= kFarthestLimit)
          pairs.push_back({name.symbol.kind == Symbol::Kind::a ? near : own.a,
                           name.symbol.kind == Symbol::Kind::b ? near : own.b});
      }
    }
  }
  return pairs;
}

}  // namespace

std::vector<Activation> other_activations(const Manifest& kernel, const Case& c,
                                          const KernelConstants& constants) {
  const Activation& own = c.activation;
  if (traits(own.type).a == Constant::unused) return {};
  ActivationChoice choice(kernel, c);
  const Pairs telling = telling_constants(own.type);
  // One alone, where the other is fixed.
  Pairs pairs = telling;
  for (const auto& [a, b] : telling) pairs.insert(pairs.end(), {{a, own.b}, {own.a, b}});
  choice.add(pairs, own.type == ActivationType::brelu ? 1 : 2);
  Pairs listed;
  for (const ActivationPattern& pattern : kernel.supports.activations) {
    for (const float a : pattern.a.empty() ? std::vector{own.a} : pattern.a) {
      for (const float b : pattern.b.empty() ? std::vector{own.b} : pattern.b) {
        if (pattern.type == own.type && listed.size() < 2 * kMostListed) listed.push_back({a, b});
      }
    }
  }
  choice.add(listed, kMostListed);
  choice.add(constants_at(constants.claimed_limits, own), kMostAtLimits);
  choice.add(constants_at(constants.limits, own), kMostAtLimits);
  return choice.chosen;
}

std::string true_requirement(const Manifest& kernel, const Case& c, const Activation& failed,
                             const std::function<bool(const Activation&)>& passes) {
  const Activation& own = c.activation;
  const bool has_b = traits(own.type).b != Constant::unused;
  Names conditions{"a >= 0", "a > 0", "a <= 1", "a >= 0 && a <= 1", "a > 0 && a <= 1"};
  if (has_b) conditions = {"a >= 0 && b >= 0", "a >= 0 && b <= 0", fmt::format("b == {}", own.b)};
  conditions.push_back(fmt::format("a == {}", own.a));
  if (has_b) conditions.push_back(fmt::format("a == {} && b == {}", own.a, own.b));

  const Variant variant = first_variant(kernel);
  const auto is_true = [&](const std::string& text) {
    const Expression condition(text, "requires", Scope(*c.op));
    const auto holds_for = [&](const Activation& activation) {
      Case other = c;
      other.activation = activation;
      return Binding(variant, ResolvedCase(other)).evaluate(condition) != 0;
    };
    if (!holds_for(own) || holds_for(failed)) return false;
    Manifest narrowed = kernel;
    narrowed.requirements.push_back(condition);
    return std::ranges::all_of(other_activations(narrowed, c, constants_of(narrowed, c)), passes);
  };
  // The last leaves only the case's own constants.
  std::string condition = *std::find_if(conditions.begin(), conditions.end() - 1, is_true);
  const std::vector<ActivationPattern>& claimed = kernel.supports.activations;
  const bool claims_others =
      claimed.empty() ||
      std::ranges::count(claimed, own.type, &ActivationPattern::type) < std::ssize(claimed);
  if (!claims_others) return condition;
  return fmt::format(fmt::runtime(condition.find("&&") != std::string::npos ? "activation != {} || ({})"
                                                                            : "activation != {} || {}"),
                     traits(own.type).name, condition);
}

}  // namespace fuselab
