#pragma once

#include <optional>

#include "harness/spec/source.h"

namespace fuselab {

// What a source would share with other builds in the same program.
struct Declarations {
  // Its functions, variables, types and enumerators at file scope, and those of them that are `extern`.
  std::set<std::string> names;
  std::set<std::string> linked;
  // Those that it defines or undefines.
  std::set<std::string> macros;
  // The OpenCL extensions that its pragmas name.
  std::set<std::string> extensions;
};

// Nothing if the texts could affect another build in some further way, or hide a declaration in a macro.
std::optional<Declarations> declarations_of(const Names& texts, bool is_cpp);

// Text that does not compile if one of the names is also the compiler's or a library's. A batch renames its
// builds' names, and so would hide a clash that a build has alone.
std::string clash_test(const std::set<std::string>& names);

}  // namespace fuselab
