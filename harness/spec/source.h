#pragma once

#include <set>

#include "harness/support/files.h"
#include "harness/support/text.h"

namespace fuselab {

// A kernel's source with its own includes written in, so that one text is all that a build depends
// on. #line directives keep compilers' messages pointing at the user's files.
struct Source {
  Path path;
  std::string text;
  // The text without comments, literals and directives.
  std::string code;
  // Every macro that it defines or undefines, and every identifier, those in directives included.
  std::set<std::string> macros;
  std::set<std::string> identifiers;
  // Includes that are left to the compiler, with their brackets or quotes.
  Names system_headers;
  // False if it reads files that cannot be found from the text, as with #include MACRO.
  bool self_contained = true;
  // Of the files' contents, wherever they lie.
  std::string hash;
};

Source load_source(const Path& file, const std::vector<Path>& include_folders);

// Identifiers, numbers and single marks.
std::vector<std::string_view> tokens_of(std::string_view code);

}  // namespace fuselab
