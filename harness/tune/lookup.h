#pragma once

#include "harness/spec/plan.h"
#include "harness/tune/table.h"

namespace fuselab {

// What a table says to run for a case.
struct TableChoice {
  Variant variant;
  // "exact", "nearest" or "default".
  std::string match;
  // The case that the entry was measured on, and why it no longer holds; either may be empty.
  std::string from{};
  std::string stale{};

  Json json() const;
};

// A table's entries for one device.
class TableLookup {
 public:
  // Entries from instruction counts are for emulated devices only, and the others for real ones.
  TableLookup(const Table& table, const DeviceRecord& device);

  // The entry of this very case; or else that of the nearest shape whose variant is valid here; or else
  // the default. `usable` are the case's variants that the device can run. Nothing if there are none.
  std::optional<TableChoice> choose(const PlannedCase& planned, const std::vector<Variant>& usable) const;

  bool empty() const { return by_kind_.empty(); }

 private:
  std::string driver_;
  std::map<std::string, std::vector<const TableEntry*>> by_kind_;
};

}  // namespace fuselab
