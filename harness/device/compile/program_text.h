#pragma once

#include <span>

#include "harness/spec/macros.h"

namespace fuselab {

enum class Language : std::uint8_t { opencl, c, cpp, assembly };

// Of one of the kernel's sources; by default, the first.
Language language_of(const Manifest& kernel, const Path& unit = {});
// What a compiler's -x takes for it.
std::string language_flag(const Manifest& kernel, const Path& unit = {});

// Whether a word among a kernel's options is a further source, which is compiled on its own.
bool is_source_file(const std::string& word);

// What tells the entries of one program's builds apart. A build that is alone keeps the user's names.
std::string entry_suffix(std::size_t position, std::size_t builds);
// The entries of all of a program's builds.
Names entries_of(const Names& own, std::size_t builds);

std::string macro_text(const Macros& macros);
// PoCL makes built-ins such as tanh macros, which would turn ACTIVATION_TYPE into _cl_tanh before a
// kernel could paste it. As a function-like macro, the bare name stays as it is.
std::string keep_bare_names(std::span<const Macros> builds);
// A copy of the file, which compilers' messages call by the name of the original.
std::string copy_text(const SourceFile& file);

// Whether a tool's output says that it was killed, or ran out of memory or disk.
bool blames_the_machine(std::string_view log);

}  // namespace fuselab
