#pragma once

#include "harness/gate/stages.h"
#include "harness/spec/shape_condition.h"

namespace fuselab {

// A variant that a search has taken.
struct Contestant : Candidate {
  std::optional<Timing> timing{};
  // It has passed its probes and every kind of input, as built alone, in this run.
  bool gated = false;
  std::shared_ptr<const TestVector> timed_on{};

  bool in_the_running() const { return assessment.passing() && timing; }
};

using Contestants = std::vector<Contestant*>;

// What the probes have made of each variant of one probe group, as built alone.
struct ProbeGroupState {
  std::vector<const Case*> cases;
  std::map<Variant, Candidate> probed{};
};

// The variants of one case on one device, and what can be done with them.
class Contest {
 public:
  // The first variant is the default.
  Contest(Stages& stages, const PlannedCase& planned, std::vector<Variant> variants, ProbeGroupState& family);

  const std::vector<Variant>& variants() const { return variants_; }
  const PlannedCase& planned() const { return planned_; }
  bool is_counted() const { return stages_.record().emulated; }

  // Those that have been evaluated, by their position among the variants. A resumed run starts with some.
  std::map<std::size_t, Contestant>& contestants() { return contestants_; }
  // Those in the running, the fastest first.
  Contestants ranking();

  // Builds these, checks each on the case with one kind of input, and times those that pass.
  void screen(const std::vector<std::size_t>& positions);
  // The full gate. Their timings stand, though they are of another build.
  void gate(const Contestants& some);
  // Measures each in turn, `rounds` times over, and adds each turn's median to its list in `turns`. Their
  // timings become those of all their turns so far. One that fails meanwhile leaves the running.
  using Turns = std::map<const Contestant*, std::vector<double>>;
  void interleave(const Contestants& some, std::size_t rounds, Turns& turns);

  void record(const Contestant& contestant, const Json& notes = Json::object());

 private:
  void find_timed_vectors(const Contestants& some);

  Stages& stages_;
  const PlannedCase& planned_;
  std::vector<Variant> variants_;
  ProbeGroupState& family_;
  std::map<std::size_t, Contestant> contestants_;
  std::set<std::shared_ptr<const TestVector>> screened_on_;
  std::int64_t best_median_ = std::numeric_limits<std::int64_t>::max();
  ShapeConditions conditions_;
  std::mutex mutex_;
};

}  // namespace fuselab
