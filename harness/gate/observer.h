#pragma once

#include "harness/gate/evaluation.h"

namespace fuselab {

// Hears of the work on one device as it goes, from any thread.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // `variants` is work done, in variants that have been through every stage.
  virtual void advance(std::string_view stage, double variants) = 0;
  // It replaces what was recorded for this variant and case before.
  virtual void record(const Evaluation& evaluation) = 0;
  virtual void case_done(const std::string& case_id) = 0;
  // What has been recorded under this id, perhaps by the run that is being resumed; null if nothing has.
  virtual const Result* earlier(const std::string& id) = 0;
};

}  // namespace fuselab
