#pragma once

#include "harness/results/winners.h"
#include "harness/tune/table_lookup.h"

namespace fuselab {

inline constexpr std::string_view kTableFormat = "fuselab-table";

using CaseKey = fuselab_table::detail::Key;
CaseKey key_of_case(const std::string& case_id);

// The best variant of one case on one device and driver.
// NOLINTNEXTLINE(bugprone-exception-escape): an empty Json allocates nothing.
struct TableEntry {
  std::string device;
  std::string backend;
  std::string driver;
  // It was chosen by instruction counts.
  bool emulated = false;
  std::string case_id;
  CaseRecord c;
  VariantRecord best;
  Timing timing;
  std::int64_t variants_timed = 0;
  Timestamp measured{};
  std::optional<VariantRecord> default_variant{};
  // Why it no longer holds; empty while it does.
  std::string stale_source{};
  std::string stale_driver{};

  Shape shape() const { return shape_in_id(case_id); }
  CaseKey key() const { return key_of_case(case_id); }
  std::string staleness() const { return stale_source.empty() ? stale_driver : stale_source; }

  static void fields(auto& self, auto& io) {
    io("device", self.device, Key::required);
    io("backend", self.backend);
    io("driver", self.driver, Key::required);
    io("emulated", self.emulated, Key::required);
    io("case_id", self.case_id, Key::required);
    io("case", self.c, Key::required);
    VariantRecord::fields(self.best, io);
    io("timing", self.timing, Key::required);
    io("variants_timed", self.variants_timed);
    io("measured", self.measured);
    io("default", self.default_variant);
    io.group("stale", !self.staleness().empty(), [&](auto& inner) {
      inner("source", self.stale_source);
      inner("driver", self.stale_driver);
    });
  }

  void validate();
};

// A table remembers what has failed, so that no merge with an older file can bring it back.
struct TableFailure {
  std::string device;
  std::string op;
  VariantRecord variant;
  std::string case_id;
  Timestamp measured;

  static void fields(auto& self, auto& io) {
    io("device", self.device, Key::required);
    io("op", self.op, Key::required);
    VariantRecord::fields(self.variant, io);
    io("case_id", self.case_id);
    io("measured", self.measured);
  }
};

struct Table {
  std::vector<TableEntry> entries;
  std::vector<TableFailure> failures;
  // For each model that was tuned: its nodes' names, each with the id of its case.
  std::map<std::string, std::map<std::string, std::string>> models{};

  // By the devices' keys.
  FailedVariants failed_variants() const;

  static void fields(auto& self, auto& io) {
    io("entries", self.entries, Key::required);
    io("failures", self.failures);
    io("models", self.models);
  }
};

// Throws InputError for what is not a table.
Table read_table(const JsonNode& root);

// `file` is where the text will lie.
std::string table_json(const Table& table, const Path& file);
std::string table_csv(const Table& table);

// The variant's `valid_for`. Its variables are the extents of the entry's key, and then whether the
// quantization is another. Without one, it holds for no other case.
Term condition_of(const TableEntry& entry, const VariantRecord& variant);

// With the record's values, which need not be among the manifest's lists. Nothing if its parameters are
// others.
std::optional<Variant> variant_of(const VariantRecord& record, const Manifest& kernel);

// A variant of an entry, and the entry's case, as this machine has them.
struct LoadedVariant {
  std::shared_ptr<const Manifest> kernel;
  // Nothing if the manifest's parameters are others.
  std::optional<Variant> variant;
  Case c;

  // Throws DeviceError if a compiler must be asked, and cannot be.
  bool has_source(const std::string& hash) const;
};

// Reads each manifest once.
class VariantLoader {
 public:
  // Nothing if the kernel is not here. Throws InputError.
  std::optional<LoadedVariant> load(const TableEntry& entry, const VariantRecord& variant);

 private:
  // By the manifest, or for built-in kernels by the operator.
  std::map<std::pair<Path, std::string>, std::vector<std::shared_ptr<const Manifest>>> kernels_;
};

}  // namespace fuselab
