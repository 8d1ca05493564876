#pragma once

#include <future>

#include "harness/gate/device_runner.h"

namespace fuselab {

// While a GPU works on one case, the host's processors are idle. This has them compute the reference for
// the next cases. Beside a device that is the host's own processor, it does nothing.
class Prefetch {
 public:
  explicit Prefetch(DeviceRunner& runner) : runner_(runner) {}

  // Starts on the case's first test vector. False if there is no processor or no memory for it now.
  bool prepare(const PlannedCase& planned);
  // Lets go of the oldest.
  void release();

 private:
  struct Pending {
    double bytes = 0;
    std::future<std::shared_ptr<const TestVector>> test;
  };

  DeviceRunner& runner_;
  std::deque<Pending> pending_;
};

}  // namespace fuselab
