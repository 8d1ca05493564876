#pragma once

#include <mutex>
#include <shared_mutex>

namespace fuselab {

// While it lives, a lane may launch: beside the other lanes, or as the only one. Devices take turns in a run,
// so one lock serves them all.
class DeviceAccess {
 public:
  explicit DeviceAccess(bool is_exclusive) {
    static std::mutex entrance;
    static std::shared_mutex device;
    // A lane that waits for the device keeps the others from entering again.
    const std::scoped_lock waiting(entrance);
    if (is_exclusive) {
      exclusive_ = std::unique_lock(device);
    } else {
      shared_ = std::shared_lock(device);
    }
  }

 private:
  std::unique_lock<std::shared_mutex> exclusive_;
  std::shared_lock<std::shared_mutex> shared_;
};

}  // namespace fuselab
