#pragma once

#include <filesystem>
#include <functional>

#include "harness/device/protocol/messages.h"

namespace fuselab::worker {

// Follows the clock and the temperature of a GPU that is part of the processor's chip, as Linux gives them.
class GpuClocks {
 public:
  // `root` holds sys/.
  explicit GpuClocks(const std::filesystem::path& root = "/");

  // Takes the sample again if the clock moved meanwhile, up to a few times.
  std::int64_t steady_sample(const std::function<std::int64_t()>& sample);
  // Over the samples since the last report.
  protocol::Clocks report();

 private:
  std::int64_t kilohertz() const;

  // It has `governor` and `max_freq`.
  std::filesystem::path devfreq_;
  std::filesystem::path frequency_;
  std::vector<std::filesystem::path> temperatures_;
  protocol::Clocks seen_;
};

}  // namespace fuselab::worker
