#pragma once

#include "harness/spec/formula/domain.h"

namespace fuselab {

// Draws a formula's inputs: within their domains, and with the rows that its reductions are likely to get
// wrong.
class FormulaInputs {
 public:
  explicit FormulaInputs(const Definition& definition);

  Inputs draw(const Case& c, Draw& draw) const;

 private:
  const Definition& definition_;
  DomainSearch search_;
  // For each input, the dimensions that make up one of its rows.
  std::vector<IndexSet> reduced_;
  // The factors of sums of products: the last of each is its weight, which keeps the sum moderate.
  std::vector<bool> is_factor_;
  std::vector<bool> is_weight_;
  bool takes_maximum_ = false;
};

}  // namespace fuselab
