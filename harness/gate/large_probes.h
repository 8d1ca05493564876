#pragma once

#include <mutex>

#include "harness/gate/gate.h"
#include "harness/gate/periodic_case.h"

namespace fuselab {

// Whether a launch with buffers of so many bytes fits the device and its host.
bool has_room(const Device& device, double bytes);

// The probes past 2^24 elements, where a float no longer holds every index, and mul24 drops bits. A variant's
// pass stands for all activations.
class LargeProbes {
 public:
  // Any thread may call this.
  void run(Evaluator& evaluator, const ProbeTask& task);

 private:
  struct Finding {
    std::mutex making;
    bool has_passed = false;
    std::int64_t largest_tensor = 0;
    std::string left_out;
  };

  void run_form(Evaluator& evaluator, Candidate& candidate, const Case& form, bool multiplies_24_bits);
  // Gives the reason why the probe stayed smaller than the manifest claims, if it did.
  std::string grow(Evaluator& evaluator, Candidate& candidate, const PeriodicCase& periodic,
                   std::int64_t elements);
  const Manifest& with_24_bit_factors(const Manifest& kernel);

  std::mutex mutex_;
  std::map<std::pair<Variant, std::string>, Finding> findings_;
  std::map<const Manifest*, Manifest> with_24_bit_factors_;
  // Held during a launch for which the machine has room only once.
  std::mutex memory_;
};

}  // namespace fuselab
