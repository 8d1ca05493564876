#pragma once

#include <memory>
#include <mutex>

#include "harness/gate/test_vector.h"

namespace fuselab {

// Lets threads and stages share a test vector for as long as one of them holds it. A worker that has been
// sent it then need not be sent it again.
class TestVectorCache {
 public:
  // For a input spec without `adjust`. Any thread may call this.
  std::shared_ptr<const TestVector> get(const ResolvedCase& resolved, const InputSpec& input);

 private:
  struct Slot {
    Case c;
    InputSpec input;
    std::mutex making{};
    std::optional<TestVector> test{};
  };

  std::mutex mutex_;
  std::vector<std::weak_ptr<Slot>> slots_;
};

}  // namespace fuselab
