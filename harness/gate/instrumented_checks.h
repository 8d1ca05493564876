#pragma once

#include "harness/gate/gate.h"
#include "harness/gate/tracer.h"

namespace fuselab {

// Runs a choice of the probes on an instrumented build of each candidate. That finds races and overruns of
// arrays, and shows which lines never ran. Cases that a search finds to reach more lines go to `evaluator`.
void run_instrumented(Tracer& tracer, std::size_t lane, Evaluator& evaluator, const ProbeTask& task);

}  // namespace fuselab
