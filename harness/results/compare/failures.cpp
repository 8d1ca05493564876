#include "harness/results/compare/failures.h"

namespace fuselab {

std::vector<ResultGroup> grouped(const std::deque<Result>& results,
                                 const std::function<std::optional<std::string>(const Result&)>& key_of) {
  std::vector<ResultGroup> groups;
  std::map<std::string, std::size_t> position_of;
  for (const Result& result : results) {
    const std::optional<std::string> key = key_of(result);
    if (!key) continue;
    const auto [position, is_new] = position_of.try_emplace(*key, groups.size());
    (is_new ? groups.emplace_back() : groups[position->second]).push_back(&result);
  }
  return groups;
}

void FailureOnset::add(const Moment& run, const Result& result) {
  if (is_failure(result.status)) failures_.insert(run);
  // A candidate that a search has only screened may have had the fault already.
  if (result.passing() && (!result.extras.contains("whole_gate") || !result.node.empty()))
    last_pass_ = std::max(last_pass_, std::optional(run));
}

std::optional<Moment> FailureOnset::first_failure() const {
  const auto first = last_pass_ ? failures_.upper_bound(*last_pass_) : failures_.begin();
  return first == failures_.end() ? std::nullopt : std::optional(*first);
}

const std::string& published_command(const Fault& fault) {
  return fault.reproduce_in_checkout.empty() ? fault.reproduce : fault.reproduce_in_checkout;
}

Names published_lines(Fault fault) {
  fault.reproduce.clear();
  fault.map.clear();
  return fault.lines();
}

}  // namespace fuselab
