#pragma once

#include "harness/spec/plan.h"
#include "harness/tune/table.h"

namespace fuselab {

// What a table says to run for a case.
struct TableChoice {
  Variant variant;
  TableMatch table;
};

// A table's entries for one device. It looks cases up as the generated header does.
class TableLookup {
 public:
  // Entries from instruction counts are for emulated devices only, and the others for real ones.
  TableLookup(const Table& table, const DeviceRecord& device);

  // `usable` are the case's variants that the device can run, the default first. Nothing if all have failed.
  // `cxx` is as for source_hash.
  std::optional<TableChoice> choose(const PlannedCase& planned, const std::vector<Variant>& usable,
                                    const std::string& cxx) const;
  bool has_failed(const Variant& variant, const Case& c, const std::string& cxx) const;

  bool empty() const { return by_kind_.empty(); }

 private:
  DeviceRecord device_;
  FailedVariants failed_;
  std::map<std::string, std::vector<const TableEntry*>> by_kind_;
};

}  // namespace fuselab
