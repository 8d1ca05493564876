#pragma once

#include "harness/device/compile/instrumented_builder.h"

namespace fuselab {

// What an instrumented launch has found, in words, with the files and lines.
std::string describe_hazard(const protocol::Hazard& hazard, const InstrumentedProgram& program,
                            const Launch& launch, Backend backend);

}  // namespace fuselab
