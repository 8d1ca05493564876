#pragma once

#include <filesystem>

#include "harness/device/protocol/messages.h"
#include "harness/spec/cpu_target.h"

namespace fuselab::worker {

// Processors of one design, such as the big ones.
struct CoreType {
  // The target's name, the implementer and the part number.
  std::string model;
  std::vector<std::int32_t> processors;
};

// Of these processors, the most capable type first. `root` holds proc/ and sys/.
std::vector<CoreType> core_types(const CpuTarget& target, const std::vector<std::int32_t>& processors,
                                 const std::filesystem::path& root = "/");

// Empty where the system does not scale them.
protocol::Clocks read_clocks(const std::vector<std::int32_t>& processors,
                             const std::filesystem::path& root = "/");

}  // namespace fuselab::worker
