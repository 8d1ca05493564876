#pragma once

#include <mutex>

#include "harness/spec/formula/definition.h"

namespace fuselab {

// The values that one input may hold.
struct Domain {
  Range range;
  // No magnitude is smaller, so zero is left out unless this is 0.
  double least = 0;
  // The file states the range, or the tensor is an index. An infinite end is then a value too.
  bool is_given = false;

  // Only the finite values, and for an integer type only the whole ones.
  Range drawn_range(DType type) const;
};

// Finds inputs for which a formula is defined and nothing overflows. It starts from small values of one sign,
// and widens each tensor's range for as long as the elements of a small case keep their bounds.
class DomainSearch {
 public:
  explicit DomainSearch(const Definition& definition);

  // One for each input.
  std::vector<Domain> domains(const Case& c, const Precision& precision) const;

 private:
  class Trials;

  std::optional<Domain> given_domain(const Case& c, const std::vector<TensorSpec>& tensors,
                                     std::size_t input) const;

  const Definition& definition_;
  // For an input whose elements are indices, the elements that they lie in.
  std::multimap<std::size_t, std::pair<std::size_t, std::size_t>> indexed_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::vector<Domain>> found_;
};

}  // namespace fuselab
