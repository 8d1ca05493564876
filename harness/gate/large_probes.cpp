#include "harness/gate/large_probes.h"

#include <fmt/format.h>

#include "harness/gate/case_check.h"
#include "harness/gate/claims.h"
#include "harness/spec/plan.h"

namespace fuselab {
namespace {

// Far enough past 2^24 for many rows to lie beyond it.
constexpr std::int64_t kLargeElements = (1 << 24) + (1 << 19);
// Padding or scratch memory can make a launch many times as large as its tensors.
constexpr double kMostLargeBytes = 1 << 30;
constexpr double kMostLargeWork = 1.2e9;
constexpr double kMostEmulatedLargeWork = 1.6e8;
constexpr std::int32_t kLargeTimeoutFactor = 30;

// Shapes in which a factor of an index is nearly as large as the tensor: the number of rows or pixels, and
// the stride between two samples.
std::vector<PeriodicCase> narrow_periodic_cases(const Case& c, const Variant& variant) {
  std::vector<PeriodicCase> all;
  const Case form = cheap_forms(c).front();
  for (const std::size_t first : {0, 1}) {
    Shape extents(c.op->axes(form).size(), 1);
    extents.front() = 2;
    for (std::size_t axis = first; axis < extents.size(); ++axis) {
      std::optional<PeriodicCase> periodic = PeriodicCase::along(axis, form, extents, variant);
      if (!periodic) continue;
      all.push_back(std::move(*periodic));
      break;
    }
  }
  return all;
}

// Kernels have other code for each of these, and work out their indices in other ways.
std::string index_form_of(Case c) {
  const bool broadcasts = c.op->broadcasts(c);
  const std::string layout = c.op->find_field("layout") != nullptr ? c.choice("layout") : "";
  c.activation = {};
  return fmt::format("{} {} {}", probe_group_of(c), layout, broadcasts);
}

// The other layout, and a row that is broadcast to all rows.
std::vector<Case> further_index_forms(const Manifest& kernel, const Case& c) {
  std::vector<Case> forms;
  const auto add = [&](const Case& form, const std::function<bool(const ResolvedCase&)>& is_wanted) {
    const std::optional<Case> sized = resized(form, cheap_extents(form));
    if (sized && !unsupported_field(kernel, ResolvedCase(*sized)) && is_wanted(ResolvedCase(*sized)))
      forms.push_back(*sized);
  };
  if (const Field* layout = c.op->find_field("layout"); layout != nullptr && !c.op->info().is_formula()) {
    for (const FieldValue& value : values_of(kernel, *layout, c)) {
      Case other = probe_form(c);
      other.fields.at("layout") = value;
      add(other, [](const ResolvedCase& /*any*/) { return true; });
    }
  }
  for (const Case& form : other_forms(kernel, probe_form(c))) {
    add(form, [](const ResolvedCase& resolved) {
      return resolved.broadcast && resolved.tensors[1].size() == resolved.first_output().shape.back();
    });
  }
  return forms;
}

// One case for each way to work out indices. A case that the variant's `requires` refuses may not grow at
// all.
std::map<std::string, Case> index_forms(const Variant& variant, std::vector<const Case*> cases,
                                        const Device& device) {
  std::map<std::string, Case> forms;
  if (cases.empty() || !variant.kernel->supports.shapes.empty()) return forms;
  const auto refused =
      std::ranges::stable_partition(cases, [&](const Case* c) { return claims(variant, *c); });
  if (refused.begin() != cases.begin()) cases.erase(refused.begin(), cases.end());
  for (const Case* c : cases) forms.try_emplace(index_form_of(*c), *c);
  if (device.emulated()) return forms;
  for (const Case& form : further_index_forms(*variant.kernel, *cases.front()))
    forms.try_emplace(index_form_of(form), form);
  return forms;
}

double launch_bytes(const Variant& variant, const ResolvedCase& whole) {
  double bytes = 0;
  try {
    for (const Buffer& buffer : plan_launch(Binding(variant, whole)).buffers)
      bytes += static_cast<double>(buffer.bytes);
  } catch (const std::runtime_error&) {
    // The launch itself will say what is wrong.
    return 0;
  }
  return bytes;
}

bool uses_24_bit_factors(const Manifest& kernel) {
  return kernel.backend == Backend::opencl &&
         (kernel.source.identifiers.contains("mul24") || kernel.source.identifiers.contains("mad24"));
}

}  // namespace

bool has_room(const Device& device, double bytes) {
  const bool is_cpu = device.info.type == protocol::DeviceType::cpu;
  // A driver with memory of its own keeps a copy in the host's too.
  return (is_cpu ? 2.25 : 2.5) * bytes <= device.host_memory_bytes &&
         (is_cpu || 1.25 * bytes <= static_cast<double>(device.info.memory_bytes));
}

const Manifest& LargeProbes::with_24_bit_factors(const Manifest& kernel) {
  const std::scoped_lock lock(mutex_);
  const auto [entry, is_new] = with_24_bit_factors_.try_emplace(&kernel, kernel);
  if (!is_new) return entry->second;
  // OpenCL takes a shift's count modulo the width, so this keeps 24 bits of 32 or of 64, with their sign.
  const std::string product = "((x) << 40 >> 40) * ((y) << 40 >> 40)";
  std::vector<Define>& defines = entry->second.defines;
  defines.push_back({.name = "mul24(x, y)", .value = "(" + product + ")"});
  defines.push_back({.name = "mad24(x, y, z)", .value = "(" + product + " + (z))"});
  return entry->second;
}

std::string LargeProbes::grow(Evaluator& evaluator, Candidate& candidate, const PeriodicCase& periodic,
                              std::int64_t elements) {
  const WorkerPool& pool = evaluator.pool();
  const Device& device = pool.device();
  const std::int64_t period = periodic.period().largest_tensor();
  std::string reason;
  // Each refusal halves the size, so that as much is checked as can be.
  for (std::int64_t times = ceil_div(elements, period); times > 1; times /= 2) {
    const std::optional<ResolvedCase> whole = periodic.repeated(times, candidate.variant);
    if (!whole) continue;
    if (multiply_adds(whole->c) > (device.emulated() ? kMostEmulatedLargeWork : kMostLargeWork)) {
      reason = "it would take too long";
      continue;
    }
    const double bytes = launch_bytes(candidate.variant, *whole);
    if (bytes > kMostLargeBytes || !has_room(device, bytes)) {
      reason = "there is not enough memory";
      continue;
    }
    const bool is_tight = !has_room(device, 2 * bytes * static_cast<double>(pool.options().jobs));
    const std::unique_lock lock = is_tight ? std::unique_lock(memory_) : std::unique_lock<std::mutex>();
    Outcome outcome;
    TestVector test =
        periodic.test(*whole, {InputKind::ordinary, candidate.allowances(), pool.options().seed});
    test.label = fmt::format("a tensor of {} elements", whole->largest_tensor());
    const bool ran = judge(evaluator, candidate, test, {.timeout_factor = kLargeTimeoutFactor}, &outcome);
    candidate.fails_by_size = !candidate.assessment.passing();
    if (is_tight) evaluator.retire_worker();
    if (ran) return whole->largest_tensor() > 1 << 24 ? "" : reason;
    if (!outcome.too_large) reason = "it cannot be launched\n" + outcome.message;
  }
  return reason;
}

void LargeProbes::run_form(Evaluator& evaluator, Candidate& candidate, const Case& form,
                           bool multiplies_24_bits) {
  std::unique_lock lookup(mutex_);
  Finding& finding = findings_[{candidate.variant, index_form_of(form)}];
  lookup.unlock();
  const std::scoped_lock lock(finding.making);
  Assessment& assessment = candidate.assessment;
  if (!finding.has_passed) {
    // An index that counts vectors of four passes 23 bits only at twice the size.
    const std::int64_t elements = (multiplies_24_bits ? 2 : 1) * kLargeElements;
    const std::optional<PeriodicCase> periodic = first_periodic_case(form, candidate.variant);
    const std::int64_t before = std::exchange(assessment.largest_tensor, 0);
    finding.left_out = periodic ? grow(evaluator, candidate, *periodic, elements)
                                : "no axis that the kernel lets grow gives outputs that repeat";
    for (const PeriodicCase& narrow :
         multiplies_24_bits ? narrow_periodic_cases(form, candidate.variant) : std::vector<PeriodicCase>{}) {
      if (assessment.passing()) grow(evaluator, candidate, narrow, elements);
    }
    finding.has_passed = assessment.passing();
    finding.largest_tensor = std::exchange(assessment.largest_tensor, before);
  }
  assessment.largest_tensor = std::max(assessment.largest_tensor, finding.largest_tensor);
  if (!finding.left_out.empty()) assessment.leave_out("over_2_24", finding.left_out);
}

void LargeProbes::run(Evaluator& evaluator, const ProbeTask& task) {
  const Manifest& kernel = task.kernel();
  std::vector<const Case*> claimed = task.cases;
  std::erase_if(claimed,
                [&](const Case* c) { return unsupported_field(kernel, ResolvedCase(*c)).has_value(); });
  const auto run_forms = [&](Candidate& candidate, bool multiplies_24_bits) {
    for (const auto& [name, form] : index_forms(candidate.variant, claimed, evaluator.pool().device())) {
      if (candidate.assessment.passing()) run_form(evaluator, candidate, form, multiplies_24_bits);
    }
  };
  for (Candidate* candidate : task.candidates) {
    if (!candidate->assessment.passing() || !uses_24_bit_factors(kernel)) {
      run_forms(*candidate, false);
      continue;
    }
    // A GPU may use only 24 bits of each factor, and most CPU drivers use all. This build is never timed.
    Candidate held{.variant = candidate->variant, .alone = true};
    held.variant.kernel = &with_24_bit_factors(kernel);
    run_probes(evaluator, {task.cases, {&held}});
    run_forms(held, true);
    for (const Case* c : claimed) {
      if (held.assessment.passing() && claims(held.variant, *c) &&
          ResolvedCase(*c).largest_tensor() > 1 << 20)
        check_case(evaluator, *c, {&held});
    }
    Assessment& assessment = candidate->assessment;
    if (held.assessment.status == Status::build_error || held.assessment.status == Status::skipped) {
      assessment.leave_out("mul24", "the kernel could not be checked with its factors held to 24 bits");
      run_forms(*candidate, false);
    } else if (held.assessment.fault) {
      held.assessment.fault->message +=
          "\nin this check mul24 and mad24 used only 24 bits of each factor, as they may on a GPU";
      assessment.stop(held.assessment.status, *held.assessment.fault);
      candidate->fails_by_size = true;
    } else {
      assessment.largest_tensor = std::max(assessment.largest_tensor, held.assessment.largest_tensor);
      if (held.assessment.extras.contains("over_2_24"))
        assessment.extras.insert(held.assessment.extras.extract("over_2_24"));
      assessment.extras["mul24"] = "passed";
    }
  }
}

}  // namespace fuselab
