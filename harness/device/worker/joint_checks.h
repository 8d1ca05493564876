#pragma once

#include "harness/device/worker/launch_checker.h"

namespace fuselab::worker {

// Runs many small checks on a device with its own memory, where a launch costs far less than its transfers
// and the wait for it. The checks advance in step, and their launches share one write, one wait and one read.
class JointChecks {
 public:
  using Entry = std::pair<const protocol::Check*, std::shared_ptr<HeldTensors>>;

  explicit JointChecks(Device& device) : device_(device) {}

  // A stray write may land in another check's buffers, so a finding may be any of theirs.
  std::vector<protocol::Verdict> run(std::span<const Entry> entries);

 private:
  // What one check takes for its device. It holds launches back until some check needs their results.
  class Deferring final : public Launcher {
   public:
    explicit Deferring(JointChecks& all) : all_(all) {}

    Memory memory() const override { return Memory::device; }
    void bind(const std::vector<Placed>& buffers) override { placed = buffers; }
    void run(const std::string& program, const Call& call) override { waiting.push_back({&program, call}); }
    void download(std::size_t /*buffer*/) override {
      if (!waiting.empty()) all_.launch_waiting();
    }
    std::int64_t measure(const std::string& /*program*/, const Call& /*call*/, bool /*cold*/) override {
      throw std::logic_error("joint checks are not timed");
    }

    std::vector<Placed> placed;
    std::vector<ProgramCall> waiting;

   private:
    JointChecks& all_;
  };

  struct Member {
    explicit Member(JointChecks& all) : launcher(all), checker(launcher) {}

    Deferring launcher;
    LaunchChecker checker;
  };

  void launch_waiting();

  Device& device_;
  std::deque<Member> members_;
};

}  // namespace fuselab::worker
