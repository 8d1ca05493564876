#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

struct KnownFailure {
  // In both, * stands for any text, and everything else for itself.
  std::string id;
  std::string device = "*";
  std::string reason;

  bool covers(const std::string& result_id, const DeviceRecord& on) const;
};

std::vector<KnownFailure> read_known_failures(const JsonNode& root);

}  // namespace fuselab
