#pragma once

#include <deque>
#include <map>
#include <set>

#include "harness/device/worker/arena.h"
#include "harness/device/worker/contents.h"
#include "harness/device/worker/held_tensors.h"

namespace fuselab::worker {

// Holds a test vector's tensors, lays them out for each variant, and launches, judges and times it.
class LaunchChecker {
 public:
  explicit LaunchChecker(Launcher& device) : device_(device) {}

  // Null stands for none.
  void keep(std::shared_ptr<HeldTensors> tensors);
  void swap(const protocol::Swap& request);
  protocol::Verdict check(const protocol::Check& request);
  // The steps of check(), so that several checkers can take them together: begin_check, then launch_next and
  // inspect_launch in turns until no launch is left, and end_check. The request must outlive them.
  void begin_check(const protocol::Check& request);
  bool launch_next();
  void inspect_launch();
  protocol::Verdict end_check();

  void stage(Launch launch);
  std::int64_t sample();

 private:
  enum class Placement : std::uint8_t { guarded, bare, against_end, against_start };

  // The last output that passed. Most launches give the same bits, and need no second comparison.
  struct Accepted {
    Bytes values;
    ErrorSummary error;
    ErrorStatistics statistics;
  };

  void place(const Launch& launch, Placement placement, std::int64_t alignment = 1);
  Contents contents(const Launch& launch, std::size_t buffer, unsigned pattern) const;
  // As if it were an output, so that its elements are poison.
  Contents poisoned(const Launch& launch, std::size_t buffer, unsigned pattern) const;
  // Everything but the contents of the buffers that are prepared.
  void fill(const Launch& launch, unsigned pattern, bool keeps_inputs = false);
  void write_data(const Launch& launch, std::int64_t first);
  void download();
  // Runs `prepare` with poison in the data that it is given, and then writes that data from `first` on.
  protocol::Verdict prepare(const Launch& launch, unsigned pattern, std::int64_t first = 0);
  // Fills all buffers anew, and prepares.
  protocol::Verdict start(const Launch& launch, unsigned pattern, bool keeps_inputs = false);
  void find_prepared(const Launch& launch);
  void poison_scratch();
  std::int64_t sample_once();
  void run(const Launch& launch, std::size_t begin, std::size_t end);
  void run_steps(const Launch& launch) { run(launch, launch.prepare.size(), launch.calls()); }
  // With `first` 0, that is the same data.
  void run_on_other_data(const Launch& launch, unsigned pattern, std::int64_t first = 1);
  bool depends_on_last_launch(const Launch& launch, unsigned pattern);
  void blame_call(const Launch& launch, unsigned pattern, protocol::Verdict& verdict);
  void blame_prepare(const Launch& launch, unsigned pattern, protocol::Verdict& verdict);
  void run_unguarded(const Launch& launch);
  void run_against_guard_pages(const Launch& launch, std::int64_t alignment);
  void inspect_memory(const Launch& launch, unsigned pattern, protocol::Verdict& verdict) const;
  // Gives `nondeterministic`, and where, for right values that are not those of the last launch.
  protocol::Verdict inspect_values(const Launch& launch, unsigned pattern, bool is_repeat,
                                   protocol::Verdict& verdict);
  void judge(std::span<const std::byte> values, const Buffer& buffer, unsigned pattern,
             protocol::Verdict& verdict);
  std::vector<Tensor> outputs(const Launch& launch) const;

  Launcher& device_;
  std::shared_ptr<HeldTensors> tensors_ = std::make_shared<HeldTensors>();
  std::map<std::uint64_t, std::shared_ptr<HeldTensors>> put_aside_;
  // The check that is under way, its launches so far, and what they have shown.
  const protocol::Check* request_ = nullptr;
  std::int32_t round_ = 0;
  protocol::Verdict verdict_;
  std::vector<Accepted> accepted_;
  std::deque<Arena> arenas_;
  std::vector<Placed> placed_;
  // The last launches that were staged and checked, and which of the two the buffers are still ready for.
  Launch staged_;
  std::shared_ptr<const Launch> checked_;
  std::optional<unsigned> intact_pattern_;
  bool is_staged_ = false;
  // The pattern that scratch memory is poisoned with, and the scratch buffers that `prepare` has written.
  unsigned scratch_pattern_ = 0;
  std::set<std::size_t> prepared_;
  // While a launch is timed, their contents. The first sample drops those that the steps leave alone.
  std::map<std::size_t, Bytes> snapshots_;
  bool has_sampled_ = false;
  std::int64_t samples_ = 0;
};

}  // namespace fuselab::worker
