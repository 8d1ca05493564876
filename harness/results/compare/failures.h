#pragma once

#include <set>

#include "harness/results/run_record.h"

namespace fuselab {

// Orders runs: by their start, and then by their position among the files.
using Moment = std::pair<Timestamp, std::size_t>;

using ResultGroup = std::vector<const Result*>;

// In the order in which each key first comes up; a result with no key is left out.
std::vector<ResultGroup> grouped(const std::deque<Result>& results,
                                 const std::function<std::optional<std::string>(const Result&)>& key_of);

// Since when a variant has been failing on a case.
class FailureOnset {
 public:
  // In any order.
  void add(const Moment& run, const Result& result);

  const std::optional<Moment>& last_pass() const { return last_pass_; }
  // The first after the last pass.
  std::optional<Moment> first_failure() const;

 private:
  std::optional<Moment> last_pass_;
  std::set<Moment> failures_;
};

// The command that shows a failure to those who read of it on another machine.
const std::string& published_command(const Fault& fault);
// Fault::lines without the command and the map.
Names published_lines(Fault fault);

}  // namespace fuselab
