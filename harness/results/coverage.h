#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

// Something for which a run must check at least one variant. A gate must not pass on half its work.
struct Duty {
  enum class Kind : std::uint8_t { of_case, of_kernel, of_device };

  Kind kind = Kind::of_case;
  // A case's id, a kernel's source hash, or a device's key.
  std::string key;
  // Such as "for a.json", and why nothing was checked if no result says.
  std::string subject;
  std::string otherwise;
};

// A line for each duty that the run has not met; for `tune`, also for each case without a winner.
Names unmet_duties(const RunRecord& run, const std::vector<Duty>& duties);

// A shard keeps its duties in its file, for `merge` to judge.
Json duties_json(const std::vector<Duty>& duties);
std::vector<Duty> read_duties(const JsonNode& list);

// Whether the run has a failure that makes it exit 1. For `tune`, only those of a case without a winner do.
bool fails_the_run(const RunRecord& run);

}  // namespace fuselab
