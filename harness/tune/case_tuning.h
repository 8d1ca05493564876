#pragma once

#include "harness/gate/device_runner.h"
#include "harness/tune/case_space.h"
#include "harness/tune/search.h"

namespace fuselab {

// The search among one case's variants on one device. It starts with what the store has.
class CaseTuning {
 public:
  // It tries at most `limit` variants in all. With `reaches_limit`, nothing else will stop it.
  CaseTuning(DeviceRunner& runner, const PlannedCase& planned, Strategy strategy, std::size_t limit,
             bool reaches_limit);

  const PlannedCase& planned() const { return planned_; }
  const CaseSpace& space() const { return space_; }
  bool is_guided() const { return search_.strategy() == Strategy::bayesian; }
  std::size_t evaluations() const { return tried_.size(); }
  // How many more it may try.
  std::size_t room() const { return limit_ - std::min(limit_, tried_.size()); }
  bool has_tried(const Space::Point& point) const { return tried_.contains(point); }

  Jobs tried();
  // The best of them; null if none may win.
  const Job* best();
  // Null if it has not been tried.
  Job* default_variant();
  // The recorded winner, unless it has failed or more have been tried since.
  const Job* standing_winner() const;

  // These are tried next, though after the default.
  void suggest(const Space::Points& points) { search_.put_first(points); }
  // Up to `count` further variants, which are still to be screened. Cases may do this side by side.
  Jobs propose(std::size_t count);
  // Times those, once they have been screened.
  void measure(const Jobs& batch);
  // Records them, and tells the search their times.
  void learn(const Jobs& batch);

 private:
  void tell(const Job& job);

  DeviceRunner& runner_;
  const PlannedCase& planned_;
  CaseSpace space_;
  std::size_t limit_;
  Search search_;
  // The default comes first, and so wins among equals.
  std::map<Space::Point, Job> tried_;
  bool has_proposed_ = false;
  // Those that earlier finals have timed with other code than the search uses.
  Jobs earlier_finalists_;
  const Job* best_ = nullptr;
};

}  // namespace fuselab
