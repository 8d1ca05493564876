#pragma once

#include "harness/gate/evaluator.h"

namespace fuselab {

// For a candidate that has failed on precision: what its manifest would have to say for it to pass, such as
// `"accuracy": {"ulp": 22}`. It has then passed the probes and all the `cases` of its probe group in that
// way. Empty if the fault is of another kind, or if nothing helps.
std::string passing_allowance(Evaluator& evaluator, const Candidate& failed,
                              const std::vector<const Case*>& cases);

// Adds that to the fault. It shows that the fault is one of precision, whatever it has looked like.
void advise(const Candidate& failed, const std::string& allowance, Fault& fault);

}  // namespace fuselab
