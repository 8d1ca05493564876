#pragma once

#include <cstddef>
#include <vector>

namespace fuselab {

// A case's claim on the time of a search.
struct BudgetClaim {
  double weight = 1;
  // What one of its evaluations takes, and how many it has had.
  double seconds_each = 0;
  std::size_t evaluated = 0;
  // The most that it can take now, and ever.
  std::size_t batch = 0;
  std::size_t room = 0;
};

// How many variants each case tries next, so that the time spent on each follows its weight. What one cannot
// use goes to the others. They take about `seconds` in all, or one evaluation.
std::vector<std::size_t> deal_evaluations(const std::vector<BudgetClaim>& claims, double seconds);

// Divides a device's time between searching and the finals, whose length is known only once they are held. So
// the first search is short, and each further one gets what the finals have left.
class Budget {
 public:
  explicit Budget(double seconds) : whole_(seconds) {}

  // 0 if another search is not worth its finals.
  double seconds_of_search(double left) const;
  void note_finals(double seconds) { finals_ = seconds; }

 private:
  double whole_;
  // Negative until there have been any.
  double finals_ = -1;
};

}  // namespace fuselab
