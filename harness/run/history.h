#pragma once

#include <functional>

#include "harness/gate/progress.h"
#include "harness/results/compare/baseline.h"

namespace fuselab {

// Reads each results file once, in parallel, and visits one at a time. Folders are searched for them. The
// position follows the files' names. Throws InputError if there is none.
void for_each_run(const Names& inputs, Progress& progress,
                  const std::function<void(RunRecord, std::size_t position)>& visit);

// What the run `after` is compared with; `keys` are the Result::key of all that it has, or will have. A
// folder of runs gives each variant's last good time, so that a run which failed cannot hide a slowdown in
// the next, and its earlier times.
Baseline load_baseline(const Path& path, const RunRecord& after, const std::set<std::string>& keys,
                       Progress& progress);

}  // namespace fuselab
