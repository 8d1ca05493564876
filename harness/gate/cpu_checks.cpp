#include "harness/gate/cpu_checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/spec/launch_plan.h"

namespace fuselab {
namespace {

constexpr const char* kVectorLengthsKey = "vector_lengths";
constexpr std::int32_t kWholeRegister = 16;
constexpr std::size_t kArgumentRegisters = 8;
constexpr int kConfirmations = 3;

// A scalar that is narrower than its place in a call on AArch64.
struct NarrowArgument {
  std::size_t call = 0;
  std::size_t position = 0;
  std::string description;
};

std::vector<NarrowArgument> narrow_arguments(const Launch& launch) {
  std::vector<NarrowArgument> all;
  for (std::size_t call = 0; call < launch.calls(); ++call) {
    std::array<std::size_t, 2> used{};
    const std::vector<Argument>& arguments = launch.call(call).shares.front();
    for (std::size_t position = 0; position < arguments.size(); ++position) {
      const Argument& argument = arguments[position];
      const bool is_float = argument.kind == ArgumentKind::real || argument.kind == ArgumentKind::vector;
      const std::size_t number = used[is_float ? 1 : 0]++;
      const bool in_register = number < kArgumentRegisters;
      const std::size_t bytes = std::max<std::size_t>(argument.bytes.size(), argument.extended_to);
      if ((!is_float && argument.kind != ArgumentKind::integer) ||
          bytes >= (is_float && in_register ? 16 : 8))
        continue;
      const std::string place =
          in_register ? fmt::format("{}{}", is_float ? 'v' : 'x', number) : "its stack slot";
      all.push_back(
          {call, position,
           fmt::format("the kernel uses the upper bits of {}, but argument {} of {} has {} bits, and a "
                       "caller may leave anything above them",
                       place, position + 1, launch.call(call).entry, 8 * bytes)});
    }
  }
  return all;
}

// Empty unless the kernel passes with all arguments extended, and fails again with junk above this one.
std::string blamed_argument(Evaluator& evaluator, Candidate& candidate, const TestVector& test,
                            CheckOptions options) {
  std::vector<NarrowArgument> narrow;
  const auto passes_with_junk_in = [&](std::optional<std::size_t> spared) {
    options.adjust = [&](Launch& launch) {
      narrow = narrow_arguments(launch);
      for (std::size_t at = 0; at < narrow.size(); ++at) {
        const std::size_t call = narrow[at].call;
        const std::size_t prepared = launch.prepare.size();
        for (auto& share : (call < prepared ? launch.prepare[call] : launch.steps[call - prepared]).shares) {
          if (at != spared) share[narrow[at].position].extended_to = kWholeRegister;
        }
      }
    };
    return evaluator.evaluate(candidate, test, options).status == Status::pass;
  };
  if (!passes_with_junk_in(std::nullopt)) return "";
  for (std::size_t at = 0; at < narrow.size(); ++at) {
    if (passes_with_junk_in(at)) continue;
    // An erratic kernel could have done so by chance.
    for (int round = 0; round < kConfirmations; ++round) {
      if (!passes_with_junk_in(std::nullopt) || passes_with_junk_in(at)) return "";
    }
    return narrow[at].description;
  }
  return "";
}

std::optional<std::int32_t> passing_length(Evaluator& evaluator, Candidate candidate, const TestVector& test,
                                           const CheckOptions& options) {
  Variant& variant = candidate.variant;
  const std::int32_t failed = variant.cpu.vector_bytes;
  for (const std::int32_t bytes : evaluator.pool().device().vector_lengths(variant.kernel->vector_mode)) {
    variant.cpu.vector_bytes = bytes;
    if (bytes != failed && Binding(variant, test.resolved).broken_requirement() == nullptr &&
        evaluator.evaluate(candidate, test, options).status == Status::pass)
      return bytes;
  }
  return std::nullopt;
}

}  // namespace

void at_other_vector_lengths(const Device& device, const Candidates& candidates,
                             const std::function<void(const Candidates&)>& check) {
  std::map<Candidate*, std::set<std::int32_t>> checked;
  for (Candidate* candidate : candidates) {
    if (candidate->variant.kernel->vector_mode != VectorMode::fixed)
      checked[candidate] = {candidate->variant.cpu.vector_bytes};
  }
  for (const std::int32_t bytes : kVectorLengths) {
    std::map<Candidate*, Candidate> copies;
    Candidates others;
    for (Candidate* candidate : candidates) {
      const Variant& variant = candidate->variant;
      if (!candidate->assessment.passing() || variant.cpu.vector_bytes == bytes ||
          std::ranges::count(device.vector_lengths(variant.kernel->vector_mode), bytes) == 0)
        continue;
      Candidate& other = *others.emplace_back(&(copies[candidate] = {variant, candidate->alone}));
      other.variant.cpu.vector_bytes = bytes;
      other.assessment.probes = candidate->assessment.probes;
    }
    if (!others.empty()) check(others);
    for (auto& [candidate, other] : copies) {
      if (is_failure(other.assessment.status)) {
        *candidate = std::move(other);
      } else if (other.assessment.passing()) {
        checked[candidate].insert(bytes);
        candidate->assessment.error.merge(other.assessment.error);
        candidate->assessment.built_alone &= other.assessment.built_alone;
      }
    }
  }
  for (const auto& [candidate, lengths] : checked) {
    if (!candidate->assessment.passing()) continue;
    const std::string text = fmt::format("{} bytes", fmt::join(lengths, ", "));
    candidate->assessment.extras[kVectorLengthsKey] = text;
    if (lengths.size() == 1)
      candidate->assessment.leave_out(kVectorLengthsKey, "the device and `requires` allow only " + text);
  }
}

void explain_cpu_fault(Evaluator& evaluator, Candidate candidate, const TestVector& test,
                       CheckOptions options, Fault& fault) {
  const Variant& variant = candidate.variant;
  constexpr std::array kOfValuesAndAddresses{FaultKind::mismatch, FaultKind::unwritten,
                                             FaultKind::out_of_bounds, FaultKind::input_modified,
                                             FaultKind::signal};
  if (std::ranges::count(kOfValuesAndAddresses, fault.kind) == 0) return;
  if (variant.kernel->vector_mode != VectorMode::fixed) {
    fault.message += fmt::format("\nthat is with a vector length of {} bytes", variant.cpu.vector_bytes);
    if (const std::optional<std::int32_t> other = passing_length(evaluator, candidate, test, options)) {
      fault.message += fmt::format(
          ", and it passes with {}; restrict `vl` in `requires` if that is not meant to work", *other);
    }
  }
  // On Armv7, the caller extends every integer.
  if (variant.cpu.target != &kAArch64 || narrow_arguments(plan_launch({variant, test.resolved})).empty())
    return;
  if (const std::string cause = blamed_argument(evaluator, candidate, test, std::move(options));
      !cause.empty()) {
    fault.message = cause + "\nwith junk there: " + fault.headline();
    fault.patterns.clear();
    fault.map.clear();
  }
}

}  // namespace fuselab
