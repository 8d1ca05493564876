#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

// From "I/N"; nothing for empty text.
std::optional<Shard> read_shard(const std::string& text);

// The run that the shards are parts of. Missing and incomplete ones make it incomplete, and are named in its
// problems. Throws InputError for a file that is no shard, is there twice, or belongs to another run.
RunRecord merge_shards(std::vector<RunRecord> parts);

}  // namespace fuselab
