#pragma once

#include "harness/gate/bias.h"
#include "harness/gate/explain.h"
#include "harness/gate/sampling.h"
#include "harness/gate/worker_pool.h"
#include "harness/results/result.h"

namespace fuselab {

class ContractFit;

// A failed variant's run under other allowances than its manifest's, to see whether it would pass.
struct Trial {
  Allowances allowances;
  // If there is one, it takes the outputs, and decides whether wrong values are a failure.
  ContractFit* fit = nullptr;
};

// A variant on its way through the gate.
struct Candidate {
  Variant variant;
  bool alone = false;
  // What its buffers need against guard pages, as far as is known; 0 once no alignment has helped.
  std::int32_t alignment = 1;
  Assessment assessment{};
  // It has crashed where no cache could be the cause.
  bool crashes_by_itself = false;
  // How many errors the driver had reported in all, when this one's last did not come back with the device to
  // itself. From then on it always has the device to itself.
  std::optional<std::int64_t> cleared_after{};
  // It has failed with values that are close to the right ones.
  bool is_imprecise = false;
  // Its contract has let some element be further off than the derived bound would.
  bool contract_is_wider = false;
  const Trial* trial = nullptr;
  // It has failed only on a huge tensor or with 24-bit factors, which no allowance would change.
  bool fails_by_size = false;
  BiasTest bias{};
  // Those that it has run, as the pool's builder holds them.
  std::set<const BuildSpec*> builds{};
  // A driver's error or a slow compiler has left a mark on its verdict, which the next run may not get.
  bool met_passing_trouble = false;

  const Allowances& allowances() const {
    return trial != nullptr ? trial->allowances : variant.kernel->allowances;
  }
};

struct CheckOptions {
  std::int32_t launches = 1;
  bool guard_pages = false;
  bool return_outputs = false;
  std::int32_t timeout_factor = 1;
  // Bytes to add at the end of a buffer.
  std::function<std::int64_t(const Buffer&)> slack{};
  // See protocol::Check.
  bool with_other_data = false;
  // Changes the launch before it is sent.
  std::function<void(Launch&)> adjust{};
};

struct Outcome {
  Status status = Status::pass;
  FaultKind kind = FaultKind::other;
  std::string message{};
  protocol::Verdict verdict{};
  // The buffer that the verdict names.
  Buffer buffer{};
  // An argument did not fit its type: the manifest refuses a tensor of this size.
  bool too_large = false;

  // The verdict then has only the place of the access.
  bool hit_guard_page() const {
    return kind == FaultKind::out_of_bounds && verdict.finding == protocol::Finding::none &&
           verdict.buffer >= 0;
  }
};

// Evaluates one variant on one test vector, in one worker. Everything that runs a kernel goes through here.
class Evaluator {
 public:
  Evaluator(WorkerPool& pool, std::size_t lane, Purpose purpose)
      : pool_(pool), worker_(pool.worker(lane, purpose)), purpose_(purpose) {}

  WorkerPool& pool() const { return pool_; }
  // The next evaluation gets a fresh process.
  void retire_worker() const { worker_.stop(); }
  Outcome evaluate(Candidate& candidate, const TestVector& test, const CheckOptions& options);
  // As evaluate, but a failure of a batch's build is put to the variant as built alone.
  Outcome confirm(Candidate& candidate, const TestVector& test, const CheckOptions& options);
  // If the outcome is a pass, `timing` has its samples. A count is exact, and needs no sampler.
  Outcome time(Candidate& candidate, const TestVector& test, const Sampler& sampler, Timing& timing);
  // Nanoseconds, or instructions.
  std::int64_t time_copy(std::int64_t bytes);
  protocol::Clocks clocks();

  // The rest lets a CheckQueue ask ahead.
  struct Prepared {
    Launch launch;
    Program program;
  };
  struct Answer {
    protocol::Check request;
    protocol::Reply reply;
  };
  Worker& worker() const { return worker_; }
  // Nothing if it cannot be launched, or would need a build and not `may_build`.
  std::optional<Prepared> try_to_prepare(Candidate& candidate, const TestVector& test, bool may_build);
  protocol::Check request_for(std::shared_ptr<const Launch> launch, const Candidate& candidate,
                              const TestVector& test, const CheckOptions& options) const;
  // The next evaluation starts from this, and asks the worker only if it has to repeat the check.
  void answer_next_with(Answer answer) { ahead_ = std::move(answer); }

 private:
  // Plans the launch, and builds its program. Throws LaunchFailure.
  std::optional<Prepared> prepare(Candidate& candidate, const TestVector& test, bool may_build);
  Answer ask(Candidate& candidate, const TestVector& test, const CheckOptions& options);
  // Also loads the program, and sends the tensors.
  Launch set_up(Candidate& candidate, const TestVector& test);
  // Gives the outcome of `work`. A crash is repeated in a clean state before the kernel is blamed for it.
  Outcome attempt(Candidate& candidate, const TestVector& test, const std::function<Outcome()>& work);
  Outcome check(Candidate& candidate, const TestVector& test, const CheckOptions& options);
  Timing measure(Candidate& candidate, const TestVector& test, const Sampler& sampler);
  Outcome outcome_of(const protocol::Reply& reply, const Launch& launch) const;
  Outcome outcome_of_death(const protocol::Died& died, const Launch& launch) const;
  template <typename Wanted>
  Wanted expect(protocol::Reply reply, const Launch& launch) const;

  WorkerPool& pool_;
  Worker& worker_;
  Purpose purpose_;
  std::optional<Answer> ahead_;
};

}  // namespace fuselab
