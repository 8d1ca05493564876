#pragma once

#include "harness/tune/table.h"

namespace fuselab {

// A C++ header with the entries and their lookup. Those whose source has changed are left out.
std::string table_header(Table table);

// Any text as a string literal of C and C++.
std::string c_literal(std::string_view text);

struct EntryForm {
  bool with_conditions = true;
  // C++ on `options`, besides what the allowances ask.
  Names accepted_if{};
};

// The initializer of an Entry of table_lookup.h.
std::string entry_code(const Table& table, const TableEntry& entry, const EntryForm& form);

}  // namespace fuselab
