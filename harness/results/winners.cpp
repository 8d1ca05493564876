#include "harness/results/winners.h"

namespace fuselab {

FailedVariants::FailedVariants(const RunRecord& run) {
  for (const Result& result : run.results) {
    if (is_failure(result.status)) add(result.device, result.c.op(), result.variant);
  }
}

bool may_win(const RunRecord& run, const Result& result) {
  return result.timing && (run.command != RunKind::tune || result.is_winner);
}

std::vector<const Result*> winners_of(const RunRecord& run) {
  const FailedVariants failed(run);
  std::vector<const Result*> winners;
  std::map<std::pair<std::string_view, std::string_view>, std::size_t> position_of;
  for (const Result& result : run.results) {
    if (!may_win(run, result) || failed.has(result.device, result.c.op(), result.variant)) continue;
    const auto [position, is_new] = position_of.try_emplace({result.device, result.case_id}, winners.size());
    const Result*& winner = is_new ? winners.emplace_back(&result) : winners[position->second];
    if (result.timing->rank() < winner->timing->rank()) winner = &result;
  }
  return winners;
}

}  // namespace fuselab
