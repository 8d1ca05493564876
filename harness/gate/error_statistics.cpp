#include "harness/gate/error_statistics.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

// OpenCL lets write_imagef round toward zero on its way to half.
bool may_store_to_image(const Manifest& kernel, const Case& c) {
  const auto is_written = [&](const ArgumentSpec& argument) {
    return argument.kind == ArgumentKind::image && (c.in_place || argument.memory >= c.op->input_count());
  };
  return std::ranges::any_of(
      kernel.steps, [&](const CallSpec& step) { return std::ranges::any_of(step.arguments, is_written); });
}

bool must_round_to_nearest(const Device& device, const Candidate& candidate, const TestVector& test) {
  const Case& c = test.resolved.c;
  const Allowances& allowances = candidate.allowances();
  if (allowances.accuracy || allowances.relaxed || c.tolerance) return false;
  const bool truncates_floats = contains(device.info.features, "rounds_to_zero");
  const bool truncates_halves = truncates_floats || contains(device.info.features, "half_rounds_to_zero") ||
                                may_store_to_image(*candidate.variant.kernel, c);
  return std::ranges::none_of(
      std::span(test.resolved.tensors).subspan(c.op->input_count()), [&](const TensorSpec& output) {
        return output.dtype == DType::f16 ? truncates_halves : output.dtype == DType::f32 && truncates_floats;
      });
}

}  // namespace

void judge_statistics(const Device& device, Candidate& candidate, const TestVector& test,
                      const ErrorStatistics& statistics) {
  std::optional<std::string> finding;
  if (statistics.variance > 1 && !contains(device.info.features, "rounds_to_zero")) {
    finding = fmt::format(
        "the errors' root mean square is {:.3g} times the most that rounding gives in sums of {} terms\neach "
        "element is within its worst-case bound, but inputs or partial sums with too few bits do this",
        std::sqrt(statistics.variance), test.resolved.c.op->longest_sum(test.resolved.c));
  } else if (statistics.sides != 0 && test.kind && BiasTest::takes(*test.kind) &&
             must_round_to_nearest(device, candidate, test)) {
    candidate.bias.add(statistics, test.resolved.c);
    finding = candidate.bias.finding();
  }
  if (!finding) return;
  candidate.is_imprecise = true;
  candidate.assessment.stop(
      Status::fail, {FaultKind::mismatch, *finding, CaseRecord{case_json(test.resolved.c)}, test.label});
}

}  // namespace fuselab
