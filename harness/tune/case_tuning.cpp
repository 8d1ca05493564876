#include "harness/tune/case_tuning.h"

#include <utility>

namespace fuselab {
namespace {

constexpr std::size_t kScreeningLaunches = 7;

std::deque<Space::Point> kernel_defaults(const CaseSpace& space) {
  std::deque<Space::Point> points;
  for (const Space::Point& point : space.space().listed) {
    if (points.empty() || point.front() != points.back().front()) points.push_back(point);
  }
  return points;
}

}  // namespace

CaseTuning::CaseTuning(DeviceRunner& runner, const PlannedCase& planned, Strategy strategy, std::size_t limit,
                       bool reaches_limit)
    : runner_(runner),
      planned_(planned),
      space_(planned, runner.device()),
      limit_(space_.is_listed() ? std::min(limit, space_.listed().size()) : limit),
      // Where everything will be tried, order is of no use, and large batches build faster.
      search_(space_.space(),
              reaches_limit && space_.is_listed() && limit_ == space_.listed().size() ? Strategy::exhaustive
                                                                                      : strategy,
              hash_number(planned.id, runner.options().seed), kernel_defaults(space_)) {
  for (const Result* result : runner.results_of(planned)) {
    const std::optional<Space::Point> point = space_.find(result->variant);
    if (!point) continue;
    Job& job =
        tried_.emplace(*point, runner.recorded_job(planned, space_.variant_at(*point)).value()).first->second;
    job.is_default = *point == space_.space().listed.front();
    job.gated = result->passing() && result->built_alone && result->probes > 0 &&
                !result->extras.contains("whole_gate");
    if (job.gated) earlier_finalists_.push_back(&job);
  }
  for (const Job* job : tried()) tell(*job);
}

Jobs CaseTuning::tried() {
  Jobs jobs;
  for (auto& [point, job] : tried_) jobs.push_back(&job);
  return jobs;
}

const Job* CaseTuning::best() {
  if (best_ != nullptr && !runner_.may_win(*best_)) {
    const Jobs ranking = runner_.ranking(tried());
    best_ = ranking.empty() ? nullptr : ranking.front();
  }
  return best_;
}

Job* CaseTuning::default_variant() {
  return !tried_.empty() && tried_.begin()->second.is_default ? &tried_.begin()->second : nullptr;
}

const Job* CaseTuning::standing_winner() const {
  const Job* winner = nullptr;
  for (const auto& [point, job] : tried_) {
    if (!job.won) continue;
    if (winner != nullptr || has_proposed_ || job.won->evaluated != std::ssize(tried_) ||
        !runner_.may_win(job))
      return nullptr;
    winner = &job;
  }
  return winner;
}

Jobs CaseTuning::propose(std::size_t count) {
  Jobs batch;
  while (batch.size() < count && room() > 0) {
    if (default_variant() == nullptr) search_.put_first({space_.space().listed.front()});
    const std::optional<Space::Point> point = search_.next();
    if (!point) {
      limit_ = tried_.size();
      break;
    }
    batch.push_back(
        &tried_.emplace(*point, runner_.job_for(planned_, space_.variant_at(*point))).first->second);
    batch.back()->is_default = *point == space_.space().listed.front();
    has_proposed_ = true;
  }
  return batch;
}

void CaseTuning::measure(const Jobs& batch) {
  const Jobs again = runner_.ranking(std::exchange(earlier_finalists_, {}));
  for (Job* job : again) job->assessment().timing.reset();
  Jobs timed = again;
  timed.insert(timed.end(), batch.begin(), batch.end());
  const Job* leader = best();
  const std::int64_t to_beat = leader != nullptr ? leader->assessment().timing.value().median
                                                 : std::numeric_limits<std::int64_t>::max();
  runner_.time(timed, {.launches = kScreeningLaunches, .to_beat = to_beat}, Code::any_local_size);
  for (Job* job : again) {
    // The store keeps the exact code's time, until there are new finals.
    if (!job->assessment().passing()) runner_.record({job});
    tell(*job);
  }
}

void CaseTuning::learn(const Jobs& batch) {
  runner_.record(batch);
  for (const Job* job : batch) tell(*job);
}

void CaseTuning::tell(const Job& job) {
  const auto cost = [&](const Job* one) {
    return one != nullptr && runner_.may_win(*one)
               ? static_cast<double>(one->assessment().timing.value().median)
               : kInfinity;
  };
  if (cost(&job) < cost(best())) best_ = &job;
  search_.tell(space_.find(job.variant()).value(), cost(&job));
}

}  // namespace fuselab
