#pragma once

#include "harness/gate/test_vector.h"

namespace fuselab {

// Where the wrong elements of one output lie.
class ErrorMap {
 public:
  ErrorMap(const TestVector& test, const Buffer& buffer, const protocol::Verdict& verdict);

  bool empty() const { return wrong_.empty(); }
  // A line for each row, around the first wrong one.
  Names picture() const;
  // Such as "only the last 3 of each row"; empty if there is none.
  // `also_wrong` is an input that has failed in another test vector.
  std::string pattern(std::optional<double> also_wrong = std::nullopt) const;
  // Such as "seen only for inputs from 1 to 2".
  std::string pattern_of_values(std::optional<double> also_wrong) const;

 private:
  std::string pattern_of_positions() const;

  const TestVector& test_;
  Shape shape_;
  std::vector<char> marks_;
  std::vector<std::int64_t> wrong_;
};

}  // namespace fuselab
