#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

// Hears how the work goes, from any thread. This one says nothing.
class Progress {
 public:
  Progress() = default;
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  virtual ~Progress() = default;

  // `total` is what the amounts of advance() will add up to.
  virtual void expect(double /*total*/) {}
  virtual void begin(const DeviceRecord& /*device*/) {}
  virtual void advance(std::string_view /*stage*/, double /*amount*/) {}
  virtual void case_done(const std::string& /*id*/, const std::vector<const Result*>& /*results*/) {}
  virtual void note(const std::string& /*line*/) {}
  virtual void warn(const std::string& /*line*/) {}
};

}  // namespace fuselab
