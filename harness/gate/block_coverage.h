#pragma once

#include "harness/device/compile/instrumented_builder.h"
#include "harness/results/result.h"

namespace fuselab {

// For each line that has code, whether it ran.
using LineMarks = std::map<std::pair<Path, std::int64_t>, bool>;

// What the launches of one instrumented program have reached.
class BlockCoverage {
 public:
  // A comparison, and the case on which its operands came closest.
  struct Approach {
    protocol::Branch branch;
    Case c;
  };

  explicit BlockCoverage(InstrumentedProgram program)
      : program_(std::move(program)), reached_(program_.sites.size()) {}

  const InstrumentedProgram& program() const { return program_; }
  // True if the launch has reached a block, or a side of a comparison, that none had before.
  bool add(const protocol::Trace& trace, const Case& c);
  // A function that was never entered does not count. It is another kernel's, or its call did not run.
  bool is_complete() const;
  // The comparisons that have gone only one way, those nearest to an unreached block first.
  std::vector<std::int32_t> one_way_branches() const;
  const Approach& approach_to(std::int32_t site) const { return approaches_.at(site); }
  // Marks each line that has code as reached or not, and leaves a mark of reached alone.
  void add_lines(LineMarks& lines) const;

 private:
  bool counts(std::size_t site) const {
    return program_.sites[site].starts_block && entered_.contains(program_.sites[site].function);
  }

  InstrumentedProgram program_;
  std::vector<bool> reached_;
  std::set<std::size_t> entered_;
  std::map<std::int32_t, Approach> approaches_;
};

// How far the left operand lies above the right.
inline double excess_of(const protocol::Branch& branch) {
  return static_cast<double>(branch.left) - static_cast<double>(branch.right);
}

LineCoverage summarise_lines(const LineMarks& lines);

}  // namespace fuselab
