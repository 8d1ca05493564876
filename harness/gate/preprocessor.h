#pragma once

#include "harness/spec/macros.h"

namespace fuselab {

struct Preprocessed {
  Names code;
  // The conditions that were left open, and what their branches define. A ";" follows each.
  Names undecided;
};

// The tokens of a kernel's own files, with its macros expanded. A compiler's preprocessor would do for one
// build. This one leaves the macros `open` and the compiler's own unexpanded, and keeps every branch that
// depends on them, so it stands for all the builds of a variant's probes, on any device.
Preprocessed preprocess(const Manifest& kernel, const Macros& macros, const std::set<std::string>& open);

}  // namespace fuselab
