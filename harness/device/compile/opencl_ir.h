#pragma once

#include <stdexcept>

#include "harness/support/text.h"

namespace fuselab {

// The text of opencl_builtins.cl.
extern const std::string_view kOpenClBuiltins;

// The kernel cannot be built or run with instrumentation. That is no fault of the kernel's.
class NotInstrumented : public std::runtime_error {
 public:
  explicit NotInstrumented(const std::string& cause, bool by_timeout = false)
      : std::runtime_error(cause), timed_out(by_timeout) {}

  bool timed_out;
};

// OpenCL C that defines the built-in functions which a kernel's LLVM IR declares. Throws NotInstrumented.
std::string builtins_for(std::string_view ir);

// The IR with calls that tell the worker what the sanitizer's callbacks do not: the alignment that a vector's
// access needs, and that a store is only to some lanes, for which Clang loads the vector and stores it whole.
std::string with_vector_accesses(std::string_view ir);

// LLVM IR that tells the worker of the variables that the sanitizer passes over for their large alignment.
std::string aligned_variables(std::string_view ir);

// LLVM IR for a function `name`, which calls the kernel with the values that its one argument points to.
std::string entry_wrapper(std::string_view ir, const std::string& kernel, const std::string& name);

}  // namespace fuselab
