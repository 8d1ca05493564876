#pragma once

#include "harness/device/compile/cache_entries.h"
#include "harness/gate/evaluator.h"

namespace fuselab {

// What the gate has made of variants on cases, in this run and in earlier ones. It holds no failure, and no
// time. Any thread may use it.
class VerdictCache {
 public:
  // `helpers` names the other devices and programs that take part in the checks.
  VerdictCache(WorkerPool& pool, const Names& helpers);

  // Of a candidate that is about to meet the gate. `probed` stands for the cases that share its probes.
  std::string key(const Candidate& candidate, const Case& c, const std::string& probed) const;
  // Gives the candidate its verdict, unless there is none or one of its builds would now be another.
  bool restore(const std::string& key, Candidate& candidate) const;
  void store(const std::string& key, const Candidate& candidate, Result result) const;
  void remove(const std::string& key) const { entries_.remove(key); }

 private:
  WorkerPool& pool_;
  CacheEntries entries_;
  // A hash of all that every verdict of the run rests on.
  std::string setting_;
};

// Equal for cases that get the same inputs and bounds.
std::string case_identity(const Case& c);
std::string device_identity(const Device& device);

}  // namespace fuselab
