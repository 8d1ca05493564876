#pragma once

#include <string_view>

// A kernel's signature has one letter for each parameter: one of these, or that of a ScalarType. The letter
// of an OpenCL vector is followed by its lanes.
namespace fuselab::signature {

inline constexpr char kPointer = 'p';
inline constexpr char kLocal = 'l';
inline constexpr char kImage = 'm';
inline constexpr char kBufferImage = 'b';
inline constexpr char kStruct = 'S';
// A NEON vector of any type.
inline constexpr char kVector = 'v';
// A C integer that is as wide as a pointer.
inline constexpr char kInteger = 'n';
// A type that `args` cannot pass, such as a sampler.
inline constexpr char kOther = 'x';
// A typedef, whose meaning the compiler does not tell.
inline constexpr char kUnknown = '?';
// The whole signature of an entry that the source does not define.
inline constexpr std::string_view kMissing = "!";
// The whole signature where nothing is known, as for assembly.
inline constexpr std::string_view kAnything = "*";

}  // namespace fuselab::signature
