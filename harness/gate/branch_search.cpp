#include "harness/gate/branch_search.h"

#include <bit>

#include "harness/gate/case_series.h"

namespace fuselab {
namespace {

// One step finds a crossing where the operands are linear. A quotient or a product of two needs more.
constexpr int kRounds = 3;
// The second moves an operand that counts vectors or tiles.
constexpr std::array<std::int64_t, 2> kNudges{1, 64};
constexpr double kMostLoadOfFound = 3e7;

// Of a field with several numbers, the first that the variable changes.
std::int64_t value_at(const CasePoint& point, const CaseVariable& variable) {
  if (variable.field == nullptr) return point.extents[variable.position];
  const FieldValue& held = point.form.fields.at(variable.field->name);
  if (const auto* numbers = std::get_if<Shape>(&held))
    return numbers->at(std::countr_zero(variable.position));
  return std::holds_alternative<std::int64_t>(held) ? std::get<std::int64_t>(held) : 0;
}

class BranchSearch {
 public:
  BranchSearch(const Manifest& kernel, const BlockCoverage& coverage, const TraceCase& trace)
      : kernel_(kernel), coverage_(coverage), trace_(trace) {}

  void run() {
    std::map<std::int32_t, int> rounds;
    while (!is_spent_) {
      const std::vector<std::int32_t> sites = coverage_.one_way_branches();
      const auto next =
          std::ranges::find_if(sites, [&](std::int32_t site) { return rounds[site] < kRounds; });
      if (next == sites.end()) return;
      const double before = excess_of(coverage_.approach_to(*next).branch);
      approach(*next);
      rounds[*next] += excess_of(coverage_.approach_to(*next).branch) == before ? kRounds : 1;
    }
  }

 private:
  bool is_open(std::int32_t site) const {
    return !is_spent_ && coverage_.approach_to(site).branch.target != protocol::Branch::kSeveral;
  }

  void approach(std::int32_t site) {
    Case closest = probe_form(coverage_.approach_to(site).c);
    closest.edge_values.clear();
    const Shape extents = axis_values(closest.op->axes(closest), &Axis::value);
    const double closest_excess = excess_of(coverage_.approach_to(site).branch);
    // A product of extents can have every value only if all but one of them are 1.
    Shape flat(extents.size(), 1);
    flat.back() = element_count(extents);
    const std::optional<Case> row = flat != extents ? resized(closest, flat) : std::nullopt;
    if (row && excess_on(*row, site) == closest_excess) return move_from(*row, closest_excess, site);
    move_from(closest, closest_excess, site);
  }

  void move_from(const Case& start, double excess, std::int32_t site) {
    const CasePoint point{start, axis_values(start.op->axes(start), &Axis::value)};
    std::vector<CaseVariable> variables = variables_of(kernel_, start);
    // The innermost axis decides most comparisons.
    std::reverse(variables.begin(), variables.begin() + std::ssize(point.extents));
    for (const CaseVariable& variable : variables) {
      CaseSeries series(point, variable, kMostLoadOfFound);
      const auto excess_at = [&](double value) {
        const ResolvedCase* resolved =
            is_open(site) ? series.at(std::llround(std::clamp(value, 0.0, kMostLoadOfFound))) : nullptr;
        return resolved != nullptr ? excess_on(resolved->c, site) : std::nullopt;
      };
      const auto value = static_cast<double>(value_at(point, variable));
      for (const auto nudge : kNudges) {
        const auto step = static_cast<double>(nudge);
        const double slope = (excess_at(value + step).value_or(excess) - excess) / step;
        if (slope == 0) continue;
        const double crossing = value - excess / slope;
        const double onward = crossing > value ? step : -step;
        for (const double tried : {crossing, crossing + onward, crossing + 2 * onward}) excess_at(tried);
        break;
      }
    }
  }

  std::optional<double> excess_on(const Case& c, std::int32_t site) {
    const auto [entry, is_new] = seen_.try_emplace(case_id(c));
    if (is_new) {
      std::optional<std::vector<protocol::Branch>> branches = trace_(c);
      is_spent_ = !branches;
      entry->second = std::move(branches).value_or(std::vector<protocol::Branch>{});
    }
    const auto found = std::ranges::find(entry->second, site, &protocol::Branch::site);
    return found != entry->second.end() ? std::optional(excess_of(*found)) : std::nullopt;
  }

  const Manifest& kernel_;
  const BlockCoverage& coverage_;
  const TraceCase& trace_;
  std::map<std::string, std::vector<protocol::Branch>> seen_;
  bool is_spent_ = false;
};

}  // namespace

void search_branches(const Manifest& kernel, const BlockCoverage& coverage, const TraceCase& trace) {
  BranchSearch(kernel, coverage, trace).run();
}

}  // namespace fuselab
