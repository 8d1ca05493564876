#pragma once

#include "harness/results/coverage.h"

namespace fuselab {

// One part of a run.
struct Shard {
  // From 1.
  std::int64_t index = 1;
  std::int64_t count = 1;
  // A hash of the whole run's options, cases, variants and sources.
  std::string work{};
  // Its own cases in their order, and the whole run's kernels and devices.
  std::vector<Duty> duties{};
};

// From "I/N"; nothing for empty text.
std::optional<Shard> read_shard(const std::string& text);
Json shard_json(const Shard& shard);

// The run that the shards are parts of. Missing and incomplete ones make it incomplete, and are named in its
// problems. Throws InputError for a file that is no shard, is there twice, or belongs to another run.
RunRecord merge_shards(std::vector<RunRecord> runs);

}  // namespace fuselab
