#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

inline constexpr std::string_view kTableFormat = "fuselab-table";

// A variant as a table names it.
struct TableVariant {
  std::string kernel;
  // Names, and values as ids spell them.
  std::vector<std::pair<std::string, std::string>> parameters;
  std::string source_hash;
  // Empty for a built-in kernel.
  std::string manifest;
  // Over the extents s0, s1 and so on, as words and marks. An entry that does not say has just "0".
  Names valid_for;
  bool needs_features = false;

  std::string parameters_text() const;
};

// The best variant of one case on one device and driver.
// NOLINTNEXTLINE(bugprone-exception-escape): an empty Json allocates nothing.
struct TableEntry {
  std::string device;
  std::string backend;
  std::string driver;
  // It was chosen by instruction counts.
  bool emulated = false;
  std::string case_id;
  std::string op;
  Shape shape;
  // The case's id without the shape.
  std::string kind;
  TableVariant best;
  std::optional<TableVariant> fallback;
  Timing timing;
  std::string measured;
  // Why it no longer holds; empty while it does.
  std::string stale_source;
  std::string stale_driver;
  Json json;

  std::string staleness() const { return stale_source.empty() ? stale_driver : stale_source; }
};

using Table = std::vector<TableEntry>;

// These throw InputError for what is not a table.
TableEntry read_table_entry(const JsonNode& node);
Table read_table(const JsonNode& root);

std::string table_json(const Table& table);
std::string table_csv(const Table& table);

std::string kind_of_case(const std::string& case_id, const Shape& shape);
// Infinite for shapes of different ranks.
double shape_distance(const Shape& one, const Shape& other);

}  // namespace fuselab
