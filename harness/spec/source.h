#pragma once

#include <set>

#include "harness/support/files.h"
#include "harness/support/text.h"

namespace fuselab {

struct SourceFile {
  Path path;
  // Empty for data, such as an archive.
  std::string text;
  // Of its bytes as they were read.
  std::string digest;
};

// Every file that a kernel's text names, in any branch of its conditionals. Which of them count for a build
// is left to the compiler.
struct Source {
  // Adds the file and those that it names. Throws InputError.
  void add(const Path& file);
  void add_data(const Path& file);
  // As text or as data, whichever it is.
  void add_any(const Path& file);
  // Adds each file that the text has in quotes or angle brackets, since a macro may hand it to #include.
  void add_mentioned(std::string_view text, const Path& beside);
  bool holds(const Path& file) const { return known.contains(std::filesystem::weakly_canonical(file)); }

  // The first source, or the manifest if there is none.
  Path path;
  // All that are compiled, and the archives and objects that are linked with them.
  std::vector<Path> units;
  std::vector<Path> linked;
  // Where includes are looked for.
  std::vector<Path> folders;
  // In the order of their first inclusion. A file that links give several paths is here under each.
  std::vector<SourceFile> files;
  std::set<Path> known;
  std::set<std::string> identifiers;
  // False if a build may read further files, as with #include MACRO or an archive among the options.
  bool self_contained = true;
  // What __has_include is asked for through macros.
  Names computed_names;
  // Of the files' contents, wherever they lie.
  std::string hash;
  // Tells this reading of the files from any other.
  std::uint64_t serial = 0;
};

// C text with its continued lines joined.
class CText {
 public:
  explicit CText(std::string_view text);

  // Comments and the insides of literals are blank in these.
  std::vector<std::string_view> lines() const;
  // A part of such a line as it was written.
  std::string_view original(std::string_view part) const;

 private:
  std::string text_;
  std::string blanked_;
};

using Tokens = std::vector<std::string_view>;

// Identifiers, numbers and single marks.
Tokens tokens_of(std::string_view code);
// The word after the # of a line; empty if it has none.
std::string_view directive_of(const Tokens& line);

std::string replaced(std::string_view text, std::string_view from, std::string_view to);

}  // namespace fuselab
