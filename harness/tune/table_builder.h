#pragma once

#include "harness/tune/table.h"

namespace fuselab {

// Joins results and tables into one table.
class TableBuilder {
 public:
  // With `within`, the table has the fewest variants that keep each case within that share of its best time.
  explicit TableBuilder(std::optional<double> within = std::nullopt) : within_(within) {}

  void add(RunRecord run);
  void add(Table table);

  // For each device, driver and case, the best variant that has passed the whole gate and failed nowhere.
  // Where inputs hold the same variant, the latest counts. Entries that newer inputs or today's sources
  // outdate are marked. A model's nodes are those of the last input that has it.
  Table build();

  // After build(): kernels whose source is not here to compare with, and cases that failures have left no
  // variant.
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  struct Contenders {
    // In the order in which they came, so that a tie goes to the default.
    std::vector<TableEntry> entries;
    std::map<std::string, std::size_t> position_of;
    std::pair<Timestamp, std::optional<VariantRecord>> latest_default;
    std::int64_t timed = 0;
    // With `within`: all that were timed, also those that a search has only screened here.
    std::vector<TableEntry> runners_up;
  };
  // When, and what.
  using Latest = std::pair<Timestamp, std::string>;

  void note(const std::string& device, const std::string& op, const VariantRecord& variant,
            const Timestamp& when);
  void enter(TableEntry entry);
  void enter(TableFailure failure);
  std::optional<bool> is_todays_source(const TableEntry& entry, const VariantRecord& variant);
  bool is_current(const TableEntry& entry, const VariantRecord& variant);
  bool has_failed(const TableEntry& entry, const VariantRecord& variant);
  std::optional<TableEntry> winner_of(Contenders& contenders);
  std::vector<TableEntry> choices_beside(const TableEntry& winner, const Contenders& contenders);
  void keep_fewest_variants(std::vector<TableEntry>& entries);

  std::optional<double> within_;
  // The builds, with their source, that have passed the whole gate on some case; and their largest tensor.
  std::map<std::pair<std::string, std::string>, std::int64_t> gated_;
  VariantLoader loader_;
  // By the device's key, its driver and the case.
  std::map<std::array<std::string, 3>, Contenders> cases_;
  // By the device's key, the operator, the variant and its source.
  std::map<std::array<std::string, 4>, TableFailure> failures_;
  std::map<std::string, Latest> drivers_;
  // By the device's key, the operator and the kernel.
  std::map<std::array<std::string, 3>, Latest> sources_;
  std::map<std::array<std::string, 5>, std::optional<bool>> is_todays_;
  decltype(Table::models) models_;
  std::set<std::string> warnings_;
};

// Each counts once for every type and activation that it is built for.
std::int64_t count_variants(const Table& table);

}  // namespace fuselab
