#pragma once

#include "harness/gate/test_vector.h"
#include "harness/results/fault.h"

namespace fuselab {

// What a worker's finding means, in words. `buffer` is the one that it names.
std::string describe_finding(const TestVector& test, const Buffer& buffer, const protocol::Verdict& verdict);
// Such as "4 bytes past the end of dst".
std::string describe_place(const Buffer& buffer, std::int64_t byte_offset);

// For an OpenCL build that failed for want of an extension that is not among the device's `features`: says
// so, with the first error. Nothing for any other log.
std::optional<std::string> describe_missing_extension(std::string_view log, const Names& features);

// These need a verdict of mismatch, unwritten or nondeterministic; some give nothing without its outputs.
std::optional<WrongElement> wrong_element(const TestVector& test, const Buffer& buffer,
                                          const protocol::Verdict& verdict);
// The inputs that the first wrong element comes from.
std::string describe_inputs(const TestVector& test, const Buffer& buffer, const protocol::Verdict& verdict);

}  // namespace fuselab
