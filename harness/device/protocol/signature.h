#pragma once

#include <string_view>

// A kernel's signature has one letter for each parameter.
namespace fuselab::signature {

inline constexpr char kPointer = 'p';
inline constexpr char kLocal = 'l';
inline constexpr char kImage = 'm';
inline constexpr char kInt32 = 'i';
inline constexpr char kInt64 = 'L';
// A C integer of any width: AArch64 passes them all in the same registers.
inline constexpr char kInteger = 'n';
inline constexpr char kFloat = 'f';
// A type that `args` cannot pass, such as double.
inline constexpr char kOther = 'x';
// A typedef, whose meaning the compiler does not tell.
inline constexpr char kUnknown = '?';
// The whole signature of an entry that the source does not define.
inline constexpr std::string_view kMissing = "!";
// The whole signature where nothing is known, as for assembly.
inline constexpr std::string_view kAnything = "*";

}  // namespace fuselab::signature
