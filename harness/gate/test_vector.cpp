#include "harness/gate/test_vector.h"

#include <fmt/format.h>

#include <atomic>
#include <span>

#include "harness/gate/contract.h"
#include "harness/spec/ids.h"
#include "harness/spec/npy.h"

namespace fuselab {
namespace {

constexpr std::int64_t kSampledElements = 4099;
constexpr double kNearlyEvery = 0.99;
constexpr double kMostUnbounded = 0.25;
// In multiply-adds, for a second run of the reference.
constexpr double kMostTypicalWork = 1e7;

std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> serial = 0;
  return ++serial;
}

Precision precision_of(const Case& c, const Allowances& allowances) {
  return {allowances.half_arithmetic && c.dtype == DType::f16, allowances.relaxed, false,
          allowances.half_sums && is_float(c.dtype)};
}

void widen(Expected& expected, const Tolerance& tolerance) {
  for (std::int64_t index = 0; index < expected.size(); ++index) {
    if (std::isfinite(expected.value[index]))
      expected.bound[index] += tolerance.abs + tolerance.rel * std::abs(expected.value[index]);
  }
}

void compute_outputs(TestVector& test, const Precision& precision, const std::optional<Accuracy>& contract) {
  const Case& c = test.resolved.c;
  test.tensors.outputs = c.op->evaluate(c, test.tensors.inputs, Arithmetic(precision));
  for (Expected& expected : test.tensors.outputs) {
    if (contract) test.contract_is_wider |= apply_contract(*contract, expected, test.kind);
    if (c.tolerance) widen(expected, *c.tolerance);
    expected.set_widest_ulps(contract ? contract->ulp : 0);
  }
}

// An allowance or a tolerance says nothing of how the errors are spread.
void add_typical_bounds(TestVector& test, Precision precision, const Allowances& allowances) {
  const Case& c = test.resolved.c;
  if (test.kind != InputKind::ordinary || !is_float(c.dtype) || precision.half_arithmetic ||
      precision.half_sums || precision.relaxed || allowances.accuracy || c.tolerance ||
      c.op->longest_sum(c) <= kLongSum || multiply_adds(c) > kMostTypicalWork)
    return;
  precision.sums = SumModel::typical;
  std::vector<Expected> typical = c.op->evaluate(c, test.tensors.inputs, Arithmetic(precision));
  for (std::size_t output = 0; output < typical.size(); ++output) {
    Expected& expected = test.tensors.outputs[output];
    if (is_float(expected.dtype) && typical[output].bound != expected.bound)
      expected.typical_bound = std::move(typical[output].bound);
  }
}

}  // namespace

std::vector<Range> input_ranges(const Case& c, const Allowances& allowances) {
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  std::vector<Range> ranges(c.op->input_count());
  for (std::size_t input = 0; input < ranges.size(); ++input) {
    // A range for all tensors is not meant for the indices and other integers of a float case.
    if (!is_float(c.dtype) || is_float(specs[input].dtype)) {
      ranges[input] = allowances.range_of(input).within(c.range.value_or(Range{}));
    } else if (allowances.ranges.contains(input)) {
      ranges[input] = allowances.range_of(input);
    }
  }
  return ranges;
}

TestVector make_test_vector(const ResolvedCase& resolved, const InputSpec& input) {
  const Case& c = resolved.c;
  TestVector test{resolved, input.kind, std::string(name_of(input.kind)), {}, next_serial()};
  Precision precision = precision_of(c, input.allowances);
  Draw draw(input.kind, hash_number(case_id(c) + test.label, input.seed), c.activation, precision,
            input_ranges(c, input.allowances));
  draw.add_edges(c.edge_values);
  if (precision.half_sums) {
    const std::span specs = std::span(resolved.tensors).first(c.op->input_count());
    draw.thin_out(std::ranges::max_element(specs, {}, &TensorSpec::size) - specs.begin(),
                  c.op->longest_sum(c));
  }
  Inputs& inputs = test.tensors.inputs = c.op->draw(c, draw);

  if (input.with_files) {
    for (const auto& [name, file] : c.inputs) {
      const int tensor = c.op->tensor_index(name);
      inputs[tensor] = load_npy(file.path, resolved.tensors[tensor].shape, resolved.tensors[tensor].dtype);
    }
    test.label = "the case's input files";
  }
  if (input.adjust) input.adjust(inputs);
  if (input.with_files || input.adjust) test.kind.reset();
  if (input.inputs_only) return test;

  precision.exact_inputs = test.kind && draw.stayed_exact() && is_float(c.dtype) && !precision.relaxed;
  if (test.kind == InputKind::sparse) precision.sums = SumModel::sparse;
  compute_outputs(test, precision, input.allowances.accuracy);
  if (!draw.missed_domain()) add_typical_bounds(test, precision, input.allowances);
  for (Expected& expected : test.tensors.outputs) {
    // The range has left a tensor no value for which the operator is defined, so a pass would say nothing.
    if (test.kind && draw.missed_domain()) std::ranges::fill(expected.bound, kInfinity);
  }
  return test;
}

TestVector given_test_vector(const ResolvedCase& resolved, Inputs inputs, const Allowances& allowances,
                             bool inputs_only) {
  const Case& c = resolved.c;
  c.op->derive(c, inputs);
  TestVector test{resolved, std::nullopt, "the model's tensors", {std::move(inputs), {}}, next_serial()};
  if (!inputs_only) compute_outputs(test, precision_of(c, allowances), allowances.accuracy);
  return test;
}

Evidence::Evidence(const TestVector& test) {
  for (const Expected& output : test.tensors.outputs) {
    unbounded_ += std::ranges::count(output.bound, kInfinity);
    formula_elements_ += test.resolved.c.op->info().is_formula() ? output.size() : 0;
  }
  const Expected& expected = test.tensors.outputs.front();
  for (std::int64_t index = 0; index < expected.size() && !zeros_fail_; ++index)
    zeros_fail_ = !expected.accepts(index, 0);
  Random random(test.resolved.bytes());
  for (std::int64_t sample = 0; sample < std::min(expected.size(), kSampledElements); ++sample, ++sampled_) {
    const std::int64_t index =
        expected.size() <= kSampledElements ? sample : random.whole(0, expected.size() - 1);
    // An element outside the domain takes any value, and so counts towards every constant.
    ++counts_[expected.bound[index] == kInfinity || std::isnan(expected.value[index])
                  ? kInfinity
                  : saturate(expected.canonical(index), expected.dtype)];
  }
  std::erase_if(counts_, [&](const auto& entry) { return entry.second * 64 < sampled_; });
}

void Evidence::merge(const Evidence& other) {
  for (const auto& [value, count] : other.counts_) counts_[value] += count;
  sampled_ += other.sampled_;
  zeros_fail_ |= other.zeros_fail_;
  unbounded_ += other.unbounded_;
  formula_elements_ += other.formula_elements_;
}

std::optional<std::string> Evidence::emptiness() const {
  if (formula_elements_ > 0 &&
      static_cast<double>(unbounded_) > kMostUnbounded * static_cast<double>(formula_elements_)) {
    return fmt::format(
        "{} of {} elements have no finite bound, since the formula is undefined or overflows there; state a "
        "`range` "
        "for its inputs",
        unbounded_, formula_elements_);
  }
  if (!zeros_fail_) return "an output of zeros would pass";
  const auto open = counts_.find(kInfinity);
  const std::int64_t unconstrained = open == counts_.end() ? 0 : open->second;
  for (const auto& [value, count] : counts_) {
    const bool dominates =
        static_cast<double>(count + unconstrained) >= kNearlyEvery * static_cast<double>(sampled_);
    if (value != kInfinity && dominates && sampled_ > 1)
      return fmt::format("nearly every expected value is {}", value);
  }
  return std::nullopt;
}

}  // namespace fuselab
