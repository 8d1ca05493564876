#pragma once

#include "harness/library/project_files.h"
#include "harness/spec/cpu_target.h"
#include "harness/spec/macros.h"

// A kernel's sources, as a library holds them. These throw NotPortable.
namespace fuselab {

// With its includes written out, since a library has no files at run time.
std::string opencl_text(const Manifest& kernel, const Macros& macros);
// What goes before that text.
std::string opencl_macro_text(const Macros& macros);
std::string opencl_options(const Manifest& kernel);

// Copies a CPU kernel's files into the project, and gives the CMake commands that build it under this name.
std::string add_cpu_build(const Manifest& kernel, const Macros& macros, const Names& entries,
                          const std::string& name, const std::string& prefix, ProjectFiles& files);

}  // namespace fuselab
