#pragma once

#include "harness/gate/input_groups.h"

// The parts of the gate that concern only CPU kernels.
namespace fuselab {

// Repeats a check of SVE or SME kernels at the device's other vector lengths. A candidate that fails there
// keeps that length and that fault.
void at_other_vector_lengths(const Device& device, const Candidates& candidates,
                             const std::function<void(const Candidates&)>& check);

// Adds what a failure has to do with the CPU: the vector length, or an argument whose unspecified bits the
// kernel uses.
void explain_cpu_fault(Evaluator& evaluator, Candidate candidate, const TestVector& test,
                       CheckOptions options, Fault& fault);

}  // namespace fuselab
