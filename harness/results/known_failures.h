#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

struct KnownFailure {
  // In both, * stands for any text, and everything else for itself.
  std::string id;
  std::string device = "*";
  std::string reason;
  // A fault's kind or a status; empty for wrong values.
  std::string kind;

  bool names(const Result& result, const DeviceRecord& on) const;
  // It names the result, which has failed in the way that is known.
  bool covers(const Result& result, const DeviceRecord& on) const;
};

std::vector<KnownFailure> read_known_failures(const JsonNode& root);

}  // namespace fuselab
