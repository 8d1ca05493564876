#pragma once

#include "harness/device/worker/joint_checks.h"

namespace fuselab::worker {

// Works through a protocol::Batch.
class BatchRunner {
 public:
  using Send = std::function<void(const protocol::Reply&)>;
  // Gives the answer to one check, on the tensors that the checker keeps.
  using CheckAlone = std::function<protocol::Reply(const protocol::Check&)>;

  BatchRunner(Device& device, LaunchChecker& checker) : device_(device), checker_(checker), joint_(device) {}

  void run(const protocol::Batch& batch, const CheckAlone& check_alone, const Send& send);

 private:
  // Empty if the device refuses them together.
  std::vector<protocol::Verdict> check_jointly(std::span<const JointChecks::Entry> entries);

  Device& device_;
  LaunchChecker& checker_;
  JointChecks joint_;
};

}  // namespace fuselab::worker
