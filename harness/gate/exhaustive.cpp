#include "harness/gate/exhaustive.h"

#include <fmt/format.h>

#include "harness/gate/periodic_case.h"
#include "harness/gate/probe_list.h"

namespace fuselab {
namespace {

// A prime, so that the low bits of the mantissa vary too: about 2,000 values in each binade.
constexpr std::uint32_t kFloatStep = 4093;
constexpr double kLargestSwept = 0x1p120;
constexpr std::int64_t kHugeBytes = (1LL << 31) + (1LL << 24);

std::vector<double> all_values(DType type) {
  std::vector<double> values;
  if (traits(type).bytes <= 2) {
    for (std::uint32_t bits = 0; bits < 1U << 8 * traits(type).bytes; ++bits)
      values.push_back(load_element(reinterpret_cast<const std::byte*>(&bits), 0, type));
  } else {
    values = {kInfinity, -kInfinity, kNaN};
    for (std::uint32_t bits = 0; std::bit_cast<float>(bits) <= kLargestSwept; bits += kFloatStep) {
      values.insert(values.end(), {std::bit_cast<float>(bits), -std::bit_cast<float>(bits)});
    }
  }
  return values;
}

}  // namespace

std::vector<ValueSweep> value_sweeps(const Case& c, const Manifest& kernel) {
  // A formula is checked only where its inputs' domains lie.
  if (c.op->info().is_formula()) return {};
  const std::size_t inputs = c.op->input_count();
  const std::vector<Range> ranges = input_ranges(c, kernel.allowances);
  const std::vector<TensorSpec> specs = c.op->tensors(c);
  const DType type = specs.front().dtype;
  if (traits(type).bytes == 1) {
    // A range is in real units, which a list of stored values cannot honour.
    if (inputs > 2 || ranges != std::vector<Range>(inputs) || c.op->broadcasts(c)) return {};
    const std::vector<double> values = all_values(type);
    if (inputs == 1) return {{"every 8-bit value", {values}}};
    if (traits(specs[1].dtype).bytes != 1) return {};
    const std::vector<double> right = all_values(specs[1].dtype);
    ValueSweep pairs{"every pair of 8-bit values", {{}, {}}};
    for (const double left : values) {
      pairs.values[0].insert(pairs.values[0].end(), values.size(), left);
      pairs.values[1].insert(pairs.values[1].end(), right.begin(), right.end());
    }
    return {pairs};
  }
  if (inputs > 1 || !is_float(type)) return {};
  // In bands, since relaxed accuracy is measured against a test vector's largest output.
  const std::string all = fmt::format(
      fmt::runtime(traits(type).bytes == 2 ? "every {} value " : "a sweep of {} values "), traits(type).name);
  std::vector<ValueSweep> sweeps{
      {all + "up to 16", {{}}}, {all + "up to 2^16", {{}}}, {all + "past 2^16", {{}}}, {"NaN", {{}}}};
  for (const double value : all_values(type)) {
    const std::size_t band = std::isnan(value)           ? 3
                             : std::abs(value) <= 16     ? 0
                             : std::abs(value) <= 0x1p16 ? 1
                                                         : 2;
    if (std::isnan(value) ? kernel.propagates_nan : ranges.front().holds(value))
      sweeps[band].values[0].push_back(value);
  }
  std::erase_if(sweeps, [](const ValueSweep& sweep) { return sweep.values[0].empty(); });
  return sweeps;
}

Probe ValueSweep::probe(const Case& c) const {
  const Case form = probe_form(c);
  const std::vector<Axis> axes = c.op->axes(c);
  Shape extents = axis_values(axes, &Axis::vector_and_tail);
  const std::optional<Case> vector_and_tail = resized(form, extents);
  // Twice over, so that a value which one channel only copies meets another.
  if (vector_and_tail)
    extents.front() *=
        ceil_div(2 * std::ssize(values[0]) + 2, ResolvedCase(*vector_and_tail).tensors.front().size());
  return {form, extents, axis_values(axes, &Axis::value)};
}

TestVector ValueSweep::test(const ResolvedCase& resolved, InputSpec spec) const {
  spec.adjust = [this](Inputs& inputs) {
    const std::int64_t count = std::ssize(values[0]);
    for (std::size_t input = 0; input < values.size(); ++input) {
      for (std::int64_t index = 0; index < inputs[input].size(); ++index)
        inputs[input].set(index, values[input][(index + 2 * (index / count)) % count]);
    }
  };
  TestVector test = make_test_vector(resolved, spec);
  test.label = label;
  // The reference leaves the result for NaN open; the manifest has promised more.
  if (std::isnan(values[0].front())) std::ranges::fill(test.tensors_to_change().outputs.front().bound, 0);
  return test;
}

std::optional<HugeCase> huge_case(const Case& c, const Variant& variant) {
  Case shortest = c;
  c.op->shorten_sum(shortest);
  std::optional<PeriodicCase> periodic = first_periodic_case(shortest, variant);
  if (!periodic) periodic = first_periodic_case(c, variant);
  if (!periodic) return std::nullopt;
  const ResolvedCase& period = periodic->period();
  const auto bytes = [](const TensorSpec& spec) { return spec.size() * traits(spec.dtype).bytes; };
  const std::int64_t largest = std::max(bytes(period.tensors.front()), bytes(period.first_output()));
  const std::optional<ResolvedCase> whole = periodic->repeated(ceil_div(kHugeBytes, largest), variant);
  return whole ? std::optional(HugeCase{period, *whole}) : std::nullopt;
}

}  // namespace fuselab
