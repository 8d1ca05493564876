#pragma once

#include "harness/results/result.h"

namespace fuselab {

// A fault for people: its message, the smallest case, the inputs, patterns, map and command.
Names fault_lines(const Fault& fault);

// Equal for results that fail in the same way, whatever their parameters and values.
std::string failure_signature(const Result& result);

}  // namespace fuselab
