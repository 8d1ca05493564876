#pragma once

#include "harness/spec/formula/program.h"

namespace fuselab {

// Values with their errors, in memory order.
struct BoundedArray {
  std::string name;
  Shape shape;
  std::vector<double> value{};
  // Empty if there are none.
  std::vector<double> error{};

  Bounded operator[](std::int64_t index) const { return {value[index], error.empty() ? 0 : error[index]}; }
};

// An index or an extent that the formula cannot use.
class IndexError : public std::runtime_error {
 public:
  IndexError(std::size_t column, const std::string& cause) : std::runtime_error(cause), column_(column) {}
  std::size_t column() const { return column_; }

 private:
  std::size_t column_;
};

// Computes the array that a statement fills, on all processors if it has this much `work`. `arrays` are the
// tensors and what the earlier statements gave.
BoundedArray run_statement(const BoundStatement& statement, const std::vector<BoundedArray>& arrays,
                           const StepContext& context, double work);

}  // namespace fuselab
