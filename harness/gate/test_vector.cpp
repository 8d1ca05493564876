#include "harness/gate/test_vector.h"

#include <fmt/format.h>

#include "harness/spec/ids.h"
#include "harness/spec/npy.h"

namespace fuselab {
namespace {

constexpr std::int64_t kSampledElements = 4099;
constexpr double kNearlyEvery = 0.99;
constexpr double kMostUnbounded = 0.25;
// Past this, the driver holds no copy of a worker's tensors.
constexpr std::int64_t kMostCopiedBytes = 48 << 20;
constexpr std::int64_t kSampleElements = 1 << 20;
// A small board makes about so many multiply-adds of the reference while a slow link carries one byte.
constexpr double kWorkForByte = 40;

Precision precision_of(const Case& c, const Allowances& allowances) {
  return {allowances.half_arithmetic && c.dtype == DType::f16, allowances.relaxed, false,
          allowances.half_sums && is_float(c.dtype)};
}

Recipe recipe_for(const Case& c, const InputSpec& input) {
  return {.c = std::make_shared<const Case>(c),
          .kind = input.kind,
          .seed = hash_number(case_id(c) + std::string(name_of(input.kind)), input.seed),
          .precision = precision_of(c, input.allowances),
          .ranges = input_ranges(c, input.allowances),
          .contract = input.allowances.accuracy,
          .inputs_only = input.inputs_only};
}

}  // namespace

TestVector::TestVector(ResolvedCase of, Recipe recipe)
    : resolved(std::move(of)), kind(recipe.kind), label(name_of(recipe.kind)) {
  note_size(recipe.inputs_only);
  state_->recipe = std::make_shared<const Recipe>(std::move(recipe));
}

TestVector::TestVector(ResolvedCase of, TestTensors given, std::string name)
    : resolved(std::move(of)), label(std::move(name)) {
  note_size(given.outputs.empty());
  *state_->tensors = std::move(given);
}

void TestVector::note_size(bool inputs_only) {
  static std::atomic<std::uint64_t> serial = 0;
  state_->serial = ++serial;
  state_->inputs_only = inputs_only;
  for (std::size_t tensor = 0; tensor < resolved.tensors.size(); ++tensor) {
    const TensorSpec& spec = resolved.tensors[tensor];
    const bool is_input = resolved.name(tensor).role != Role::output;
    state_->held_bytes += spec.size() * (is_input ? traits(spec.dtype).bytes : inputs_only ? 0 : 16);
  }
}

const TestTensors& TestVector::tensors() const {
  std::call_once(state_->making, [&state = *state_] {
    if (!state.recipe) return;
    const InputFacts facts = draw_inputs(*state.recipe, state.tensors->inputs);
    if (!state.inputs_only) compute_outputs(*state.recipe, facts, *state.tensors);
    state.is_made = true;
  });
  return *state_->tensors;
}

TestTensors& TestVector::tensors_to_change() {
  tensors();
  state_->recipe.reset();
  state_->inputs_only = false;
  return *state_->tensors;
}

bool TestVector::is_huge() const {
  return held_bytes() > kMostCopiedBytes && state_->recipe && !resolved.c.op->info().is_formula();
}

std::shared_ptr<const TestTensors> TestVector::sample() const {
  if (!is_huge() || state_->is_made) return {state_, &tensors()};
  const auto part = std::make_shared<TestTensors>();
  const std::int64_t pieces = ceil_div(resolved.first_output().size(), kSampleElements);
  compute_outputs(*state_->recipe, draw_inputs(*state_->recipe, part->inputs), *part, {pieces / 2, pieces});
  return part;
}

bool TestVector::goes_as_recipe(const Worker& worker) const {
  if (!state_->recipe || resolved.c.op->info().is_formula()) return false;
  if (!worker.is_remote()) return !state_->is_made && !worker.is_emulated();
  return is_huge() || state_->inputs_only ||
         multiply_adds(*state_->recipe->c) <= kWorkForByte * static_cast<double>(held_bytes());
}

protocol::TestData TestVector::data_for(const Worker& worker) const {
  if (goes_as_recipe(worker)) return {.recipe = state_->recipe};
  tensors();
  return {.tensors = state_->tensors};
}

protocol::Reply TestVector::send_to(Worker& worker) const {
  return worker.keep(
      state_->serial, [&] { return data_for(worker); }, state_->inputs_only ? held_bytes() : 0);
}

const TestVector& TestVector::for_timing(const Worker& worker) const {
  if (state_->inputs_only || worker.holds(state_->serial)) return *this;
  std::call_once(state_->leaving_outputs, [&] {
    if (!state_->recipe) {
      state_->without_outputs =
          std::make_shared<TestVector>(resolved, TestTensors{tensors().inputs, {}}, label);
      return;
    }
    Recipe recipe = *state_->recipe;
    recipe.inputs_only = true;
    state_->without_outputs = std::make_shared<TestVector>(resolved, std::move(recipe));
  });
  return *state_->without_outputs;
}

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
  Recipe recipe = recipe_for(c, input);
  if (!input.with_files && !input.adjust) return {resolved, std::move(recipe)};
  TestTensors tensors;
  draw_inputs(recipe, tensors.inputs);
  for (const auto& [name, file] : input.with_files ? c.inputs : decltype(c.inputs){}) {
    const int tensor = c.op->tensor_index(name);
    tensors.inputs[tensor] =
        load_npy(file.path, resolved.tensors[tensor].shape, resolved.tensors[tensor].dtype);
  }
  if (input.adjust) input.adjust(tensors.inputs);
  if (!input.inputs_only) compute_outputs(recipe, {}, tensors);
  return {resolved, std::move(tensors),
          input.with_files ? "the case's input files" : std::string(name_of(input.kind))};
}

TestVector given_test_vector(const ResolvedCase& resolved, Inputs inputs, const Allowances& allowances,
                             bool inputs_only) {
  resolved.c.op->derive(resolved.c, inputs);
  TestTensors tensors{std::move(inputs), {}};
  if (!inputs_only) compute_outputs(recipe_for(resolved.c, {.allowances = allowances}), {}, tensors);
  return {resolved, std::move(tensors), "the model's tensors"};
}

Evidence::Evidence(const TestVector& test) {
  const std::shared_ptr<const TestTensors> tensors = test.sample();
  for (const Expected& output : tensors->outputs) {
    unbounded_ += std::ranges::count(output.bound, kInfinity);
    formula_elements_ += test.resolved.c.op->info().is_formula() ? output.size() : 0;
  }
  const Expected& expected = tensors->outputs.front();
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
