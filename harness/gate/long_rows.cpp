#include "harness/gate/long_rows.h"

#include "harness/spec/formula/rows.h"

namespace fuselab {
namespace {

// Of the longest reduction's 70,001 terms, this part is just past 4,096.
constexpr std::int64_t kPartOfLongest = 17;
constexpr double kMostRowWork = 2.5e6;

std::optional<Probe> long_rows_along(const Case& c, std::size_t axis) {
  const std::vector<Axis> axes = c.op->axes(c);
  const std::int64_t usual = axes[axis].longest / kPartOfLongest;
  Shape extents(axes.size(), 1);
  extents[axis == 0 ? axes.size() - 1 : 0] = kCoveringRows;
  for (const std::int64_t length : {std::max(usual, axes[axis].value), usual}) {
    extents[axis] = length;
    Probe probe(probe_form(c), extents, axis_values(axes, &Axis::value));
    if (probe.wanted() != nullptr && multiply_adds(probe.wanted()->c) <= kMostRowWork) return probe;
  }
  return std::nullopt;
}

}  // namespace

void run_long_rows(Evaluator& evaluator, const ProbeTask& task) {
  const auto claimed = std::ranges::find_if(
      task.cases, [&](const Case* c) { return !unsupported_field(task.kernel(), ResolvedCase(*c)); });
  if (claimed == task.cases.end()) return;
  const Case& c = **claimed;
  const std::vector<Axis> axes = c.op->axes(c);
  // The last axis that is reduced is the one along a row.
  for (std::size_t axis = axes.size(); axis-- > 0;) {
    std::optional<Probe> probe = axes[axis].longest > 0 ? long_rows_along(c, axis) : std::nullopt;
    if (!probe) continue;
    ProbeEntry entry{std::move(*probe), {}};
    return for_each_input_group(entry, task.candidates, Kinds::all, [&](const InputGroup& group) {
      if (group.kind != InputKind::sparse) return;
      const auto test = test_vector_for(group, evaluator.pool().options().seed);
      for (Candidate* candidate : group.candidates) judge(evaluator, *candidate, *test, {});
    });
  }
}

}  // namespace fuselab
