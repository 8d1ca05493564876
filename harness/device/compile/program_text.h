#pragma once

#include <span>

#include "harness/spec/macros.h"

namespace fuselab {

enum class Language : std::uint8_t { opencl, c, cpp, assembly };

Language language_of(const Manifest& kernel);

// The kernel's own entry, then that of "prepare" if it has one.
Names entries_of(const Manifest& kernel);

// What tells the entries of one program's builds apart. A build that is alone keeps the user's names.
std::string entry_suffix(std::size_t position, std::size_t builds);

// One translation unit that holds the kernel once for each set of macros.
std::string program_text(const Manifest& kernel, std::span<const Macros> builds);

// In a C++ program's binary, this and an entry's name come before the entry's signature, unless
// it is compiled with FUSELAB_NO_SIGNATURES.
inline constexpr std::string_view kSignatureMark = "fuselab-signature:";

}  // namespace fuselab
