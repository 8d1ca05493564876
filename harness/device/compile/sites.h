#pragma once

#include <compare>
#include <set>

#include "harness/support/text.h"

namespace fuselab {

struct SourceLine {
  // A position among the files of the kernel's Source.
  std::size_t file = 0;
  std::int64_t line = 0;

  auto operator<=>(const SourceLine&) const = default;
};

// A call in an instrumented program whose place the worker can tell.
struct Site {
  // It is the call at the start of a basic block, and has all of the block's lines. Others have their own.
  bool starts_block = false;
  // The first site of its function.
  std::size_t function = 0;
  std::vector<SourceLine> lines{};
};

// What a copy of a source file must call itself, for its lines to be known.
std::string site_file_name(std::size_t file);

// Gives the compiler's assembly with the worker's callbacks, and with its part of the table of sites.
std::string tag_sites(std::string_view assembly, std::vector<Site>& sites);
// The assembly that starts the table, and so is linked first.
std::string site_table_head(std::size_t sites);

// The loader ignores what follows a library, so the cache keeps its sites there.
std::string with_sites(std::string library, const std::vector<Site>& sites);
std::vector<Site> sites_of(std::string_view library);

}  // namespace fuselab
