#pragma once

#include "harness/tune/table.h"

namespace fuselab {

// Joins results and tables into one table.
class TableBuilder {
 public:
  void add(RunRecord added);
  void add(const Table& table);

  // For each device, driver and case, the best variant that has passed the whole gate. Where inputs hold
  // the same variant, the latest counts. Entries that newer inputs or today's sources outdate are marked.
  Table build();

 private:
  // One variant's latest state: from a result, or else from a table's entry.
  struct Contender {
    const RunRecord* run = nullptr;
    const Result* result = nullptr;
    std::optional<TableEntry> entry{};
    std::string op{};
    std::string kernel{};
    std::string source_hash{};
    std::string when{};
    // Nothing if it failed.
    std::optional<Timing> timing{};
    std::size_t order = 0;
  };
  struct Contest {
    std::map<std::string, Contender> variants;
    std::pair<std::string, const Result*> latest_default{"", nullptr};
    std::size_t timed = 0;
  };
  // When, and what.
  using Latest = std::pair<std::string, std::string>;

  void note(const std::string& device, const std::string& driver, const Contender& contender);
  void enter(Contest& contest, const std::string& parameters, Contender contender);
  static TableEntry entry_of(const Contender& winner, const Contest& contest);
  std::string staleness(const TableEntry& entry, const TableVariant& variant);

  std::deque<RunRecord> runs_;
  // By the device's key, its driver and the case.
  std::map<std::array<std::string, 3>, Contest> contests_;
  std::map<std::string, Latest> drivers_;
  // By the device's key, the operator and the kernel.
  std::map<std::array<std::string, 3>, Latest> sources_;
  std::map<std::array<std::string, 4>, std::string> todays_sources_;
  std::size_t count_ = 0;
};

}  // namespace fuselab
