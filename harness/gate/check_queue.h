#pragma once

#include "harness/gate/evaluator.h"

namespace fuselab {

// Collects evaluations, and has a worker run many at a time. Each then ends just as if it had been asked for
// alone, in the order in which its candidate's were added.
class CheckQueue {
 public:
  // Evaluates the candidate on the test vector with these options, before anything else that it evaluates.
  using Step = std::function<void(Candidate&, const TestVector&, const CheckOptions&)>;

  explicit CheckQueue(Evaluator& evaluator) : evaluator_(evaluator) {}

  // The step is dropped if the candidate is no longer passing by then.
  void add(Candidate& candidate, std::shared_ptr<const TestVector> test, CheckOptions options, Step step);
  // Runs all steps that are left.
  void finish();

 private:
  struct Item {
    Candidate* candidate = nullptr;
    std::shared_ptr<const TestVector> test;
    CheckOptions options;
    Step step;
  };

  // For the first items, as many as can go together.
  std::vector<Evaluator::Answer> answers();

  Evaluator& evaluator_;
  std::deque<Item> items_;
  std::int64_t bytes_ = 0;
  // Batches start small, since a faulty kernel usually fails at once.
  std::size_t most_items_ = 256;
};

}  // namespace fuselab
