#include "harness/gate/diagnosis.h"

#include <fmt/format.h>

#include "harness/gate/contract.h"
#include "harness/gate/cpu_checks.h"
#include "harness/gate/error_map.h"
#include "harness/gate/probe_list.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

// Counted, not timed, so that a failure is explained the same way on every machine.
constexpr double kBudget = 120;
constexpr double kWorkForOneUnit = 5e4;
constexpr double kCostOfRestartOrBuild = 8;
constexpr int kDraws = 2;
constexpr std::int64_t kMostSlack = 1 << 16;

struct Showing {
  TestVector test;
  Outcome outcome;

  bool is_imprecise() const {
    return outcome.kind == FaultKind::mismatch && fuselab::is_imprecise(test, outcome.verdict.outputs);
  }
};

// A plainer case, and what to say if the fault does not show there.
struct Simplification {
  std::function<void(Case&)> apply;
  std::string condition;
  const char* key = "supports";
};

std::vector<Simplification> simplifications(const ResolvedCase& resolved) {
  const Case& c = resolved.c;
  std::vector<Simplification> all;
  if (c.strided) {
    const auto dense = [](Case& changed) {
      changed.strided = false;
      changed.spacing.clear();
    };
    all.push_back({dense, "tensors are strided"});
  }
  if (c.in_place) all.push_back({[](Case& changed) { changed.in_place = false; }, "it works in place"});
  if (c.per_channel)
    all.push_back({[](Case& changed) { changed.per_channel = false; }, "weights are quantized per channel"});
  for (const Field& field : c.op->info().fields) {
    const FieldValue& value = c.fields.at(field.name);
    if (field.names_the_operation || !field.default_value || value == field.default_value) continue;
    const Shape whole = resolved.first_output().shape;
    const auto reset = [&field, whole](Case& changed) {
      changed.fields.at(field.name) = *field.default_value;
      if (field.kind == FieldKind::shape) changed.shape = whole;
    };
    // A rarer value comes from one of the kernel's constants, and those before it have passed.
    const bool grows = (field.kind == FieldKind::pair || field.kind == FieldKind::count) &&
                       std::ranges::count(field.values, value) > 0;
    all.push_back({reset, field.kind == FieldKind::shape     ? "an operand is broadcast"
                          : field.kind == FieldKind::padding ? "there is padding"
                          : grows                            ? field.name + " > 1"
                                  : fmt::format("{} is {}", field.name, field_text(field, value))});
  }
  if (c.shape.size() > 4 && !resolved.broadcast && !c.op->info().is_formula()) {
    const auto fold = [](Case& changed) {
      changed.shape[changed.shape.size() - 4] =
          element_count({changed.shape.begin(), changed.shape.end() - 3});
      changed.shape.erase(changed.shape.begin(), changed.shape.end() - 4);
    };
    all.push_back({fold, "the rank is over 4", "requires"});
  }
  return all;
}

class Diagnosis {
 public:
  Diagnosis(Evaluator& evaluator, Candidate candidate, const CheckOptions& options, Showing first)
      : evaluator_(evaluator), candidate_(std::move(candidate)), options_(options), best_(std::move(first)) {}

  Fault explain(bool& is_imprecise) {
    is_imprecise = best_.is_imprecise();
    std::optional<Showing> wider;
    // A hang costs the whole timeout each time, and a build error has no size.
    if (best_.test.kind && best_.outcome.status != Status::timeout &&
        best_.outcome.status != Status::build_error) {
      simplify_fields();
      shrink_extents();
      wider = widen();
    }
    const auto& [test, outcome] = best_;
    Fault fault{outcome.kind, outcome.message, CaseRecord{case_json(test.resolved.c)}, test.label};
    if (outcome.hit_guard_page()) fault.message.insert(fault.headline().size(), describe_overrun());
    fault.element = wrong_element(test, outcome.buffer, outcome.verdict);
    if (fault.element) fault.inputs = describe_inputs(test, outcome.buffer, outcome.verdict);
    const Showing& mapped = wider ? *wider : best_;
    // One wrong element can be close by luck.
    is_imprecise &= mapped.is_imprecise();
    // Which elements, and which forms of a case, show a fault of precision is a matter of their values.
    if (const ErrorMap map(mapped.test, mapped.outcome.buffer, mapped.outcome.verdict); !map.empty()) {
      if (!is_imprecise) fault.map = map.picture();
      const Inputs& inputs = test.tensors().inputs;
      const bool has_input = !inputs.empty() && !inputs[0].empty();
      const double value = has_input ? inputs[0][outcome.verdict.position % inputs[0].size()] : kNaN;
      const std::string pattern = is_imprecise ? map.pattern_of_values(value) : map.pattern(value);
      if (!pattern.empty()) fault.patterns.push_back(pattern);
    }
    if (is_imprecise) {
      fault.message += "\nthe wrong values are all close, so this is a fault of precision";
    } else {
      fault.patterns.insert(fault.patterns.end(), conditions_.begin(), conditions_.end());
    }
    for (const std::string& pattern : fault.patterns) fault.message += "\npattern: " + pattern;
    return fault;
  }

 private:
  enum class Attempt : std::uint8_t { not_run, passed, failed };

  const Case& current() const { return best_.test.resolved.c; }
  Shape extents() const { return axis_values(current().op->axes(current()), &Axis::value); }

  Attempt attempt(const std::optional<Case>& c, std::optional<Showing>& showing) {
    if (!c || spent_ >= kBudget || unsupported_field(*candidate_.variant.kernel, ResolvedCase(*c)))
      return Attempt::not_run;
    QuantizationFit fit(*c, best_.test.kind.value());
    const ResolvedCase* resolved = fit.for_variant(candidate_.variant);
    if (resolved == nullptr) return Attempt::not_run;
    const Manifest& kernel = *candidate_.variant.kernel;
    if (macros_for(Binding(candidate_.variant, *resolved)) !=
        macros_for(Binding(candidate_.variant, best_.test.resolved)))
      spent_ += kCostOfRestartOrBuild;
    for (int draw = 0; draw < kDraws; ++draw) {
      spent_ += 0.5 + multiply_adds(*c) / kWorkForOneUnit;
      TestVector test = make_test_vector(
          *resolved, {*best_.test.kind, kernel.allowances, evaluator_.pool().options().seed + draw});
      Outcome outcome = evaluator_.evaluate(candidate_, test, options_);
      if (outcome.status == Status::pass) continue;
      if (outcome.verdict.finding == protocol::Finding::none)
        spent_ += outcome.status == Status::timeout ? kBudget : kCostOfRestartOrBuild;
      if (outcome.status != best_.outcome.status || outcome.kind != best_.outcome.kind)
        return Attempt::not_run;
      showing.emplace(Showing{std::move(test), std::move(outcome)});
      return Attempt::failed;
    }
    return Attempt::passed;
  }

  Attempt try_instead(const std::optional<Case>& c) {
    std::optional<Showing> showing;
    const Attempt result = attempt(c, showing);
    if (showing) best_ = std::move(*showing);
    return result;
  }

  // Room for rare values and whole vectors. Innermost extents keep their remainder modulo 32.
  static std::optional<Case> widened(const Case& c, std::int64_t rows) {
    const std::vector<Axis> axes = c.op->axes(c);
    Shape wide;
    for (const Axis& axis : axes)
      wide.push_back(axis.sweep > 32 && axis.value < 32 ? axis.value + 32 : axis.value);
    if (wide.size() > 1) wide[wide.size() - 2] = std::max(wide[wide.size() - 2], rows);
    return resized(probe_form(c), wide);
  }

  // Several rows, each one short of a multiple of 16, tell a row's tail from the tensor's and show its
  // length.
  static std::optional<Case> with_long_tails(Case c) {
    if (c.shape.size() == 1 && !c.op->info().is_formula()) c.shape.insert(c.shape.begin(), 1);
    const std::optional<Case> wide = widened(c, 5);
    if (!wide) return std::nullopt;
    Shape extents;
    for (const Axis& axis : c.op->axes(*wide))
      extents.push_back(axis.sweep > 32 ? axis.value | 15 : axis.value);
    return resized(*wide, extents);
  }

  void simplify_fields() {
    for (const Simplification& simplification : simplifications(best_.test.resolved)) {
      Case plainer = probe_form(current());
      simplification.apply(plainer);
      const Shape own = axis_values(plainer.op->axes(plainer), &Axis::value);
      const std::optional<Case> canonical =
          resized(plainer, plainer.shape == current().shape ? extents() : own);
      if (try_instead(canonical) != Attempt::passed || !canonical) continue;
      // A pass on a few elements may be luck.
      if (multiply_adds(current()) < kWorkForOneUnit &&
          try_instead(widened(*canonical, 3)) == Attempt::failed)
        continue;
      conditions_.push_back(fmt::format("only where {}: restrict `{}` if that is not meant to work",
                                        simplification.condition, simplification.key));
    }
  }

  void shrink_extents() {
    for (std::size_t axis = 0; axis < extents().size(); ++axis) {
      const auto shows_at = [&](std::int64_t value) {
        Shape smaller = extents();
        if (value < 1 || value >= smaller[axis]) return false;
        smaller[axis] = value;
        const std::optional<Case> c = resized(probe_form(current()), smaller);
        // An operator's requirements may have moved the extents up again.
        return c && multiply_adds(*c) <= multiply_adds(current()) &&
               c->op->axes(*c)[axis].value < extents()[axis] && try_instead(c) == Attempt::failed;
      };
      if (shows_at(1) || shows_at(2) || shows_at(extents()[axis] % 32)) continue;
      for (std::int64_t step = extents()[axis] / 2; step > 0;) {
        if (!shows_at(extents()[axis] - step)) step /= 2;
      }
    }
  }

  // A guard page stops the first stray access. Moving the page away shows how far the others go.
  // Gives what to add to the message.
  std::string describe_overrun() {
    const Buffer& buffer = best_.outcome.buffer;
    const std::int64_t position = best_.outcome.verdict.position;
    if (position < 0 && buffer.is_scratch()) return "";
    if (position < 0) return "; if that is meant, declare a `border` in its `padding`";
    const auto with_slack = [&](std::int64_t bytes) {
      CheckOptions options = options_;
      options.slack = [&](const Buffer& one) { return one.name == buffer.name ? bytes : kMostSlack; };
      return evaluator_.evaluate(candidate_, best_.test, options);
    };
    const auto stays_within = [&](std::int64_t bytes) {
      const Outcome outcome = with_slack(bytes);
      return outcome.kind != FaultKind::out_of_bounds || outcome.buffer.name != buffer.name ||
             outcome.verdict.position < 0;
    };
    // Either it goes further still, or the guard bytes in the slack show a write.
    if (!stays_within(kMostSlack)) return "";
    // In elements, so that the buffer stays aligned.
    const std::int64_t unit = traits(buffer.dtype).bytes;
    std::int64_t too_few = std::max<std::int64_t>(position - buffer.bytes, 0) / unit;
    std::int64_t enough = kMostSlack / unit;
    while (enough - too_few > 1) {
      const std::int64_t next = std::min(2 * too_few + 1, (too_few + enough) / 2);
      (stays_within(next * unit) ? enough : too_few) = next;
    }
    const std::string allowance =
        buffer.is_scratch() ? "make it larger in `buffers`"
                            : fmt::format(R"(declare it: "padding": {{"{}": {{"read_after_bytes": {}}}}})",
                                          buffer.name, declared_read_after(buffer) + enough * unit);
    return fmt::format("; it reads up to {} past the end\nif that is meant, {}",
                       counted(enough * unit, "byte"), allowance);
  }

  std::int64_t declared_read_after(const Buffer& buffer) const {
    const auto& padding = candidate_.variant.kernel->padding;
    const auto found = padding.find(current().op->tensor_index(buffer.name));
    if (found == padding.end()) return 0;
    return std::llround(
        Binding(candidate_.variant, best_.test.resolved).evaluate(found->second.read_after_bytes));
  }

  std::optional<Showing> widen() {
    std::optional<Showing> showing;
    if (best_.outcome.verdict.outputs.empty() || multiply_adds(current()) > kWorkForOneUnit) return showing;
    // The map is worth having even when shrinking has used everything up.
    spent_ = 0;
    for (const std::optional<Case>& c :
         {with_long_tails(current()), widened(current(), 3), widened(current(), 1)}) {
      if (attempt(c, showing) == Attempt::failed) break;
    }
    return showing;
  }

  Evaluator& evaluator_;
  Candidate candidate_;
  CheckOptions options_;
  Showing best_;
  Names conditions_;
  double spent_ = 0;
};

}  // namespace

Fault diagnose(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
               const CheckOptions& options, const Outcome& outcome) {
  Fault fault = Diagnosis(evaluator, candidate, options, {test, outcome}).explain(candidate.is_imprecise);
  explain_cpu_fault(evaluator, candidate, test, options, fault);
  return fault;
}

}  // namespace fuselab
