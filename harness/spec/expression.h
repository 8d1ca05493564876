#pragma once

#include "harness/spec/term.h"

namespace fuselab {

inline constexpr std::size_t kLongestExpression = 4000;
inline constexpr std::size_t kDeepestExpression = 200;

// An expression as someone wrote it, with its tree. Copies share the tree, and any thread may evaluate it.
class Expression {
 public:
  explicit Expression(double constant = 0);
  // Throws InputError, which starts with `place` and points at the column.
  Expression(const std::string& text, std::string place, const Scope& scope);
  // From a number, a boolean or text.
  Expression(const JsonNode& node, const Scope& scope);

  const Term& tree() const { return *tree_; }
  double evaluate(const Term::Lookup& lookup) const { return tree_->evaluate(lookup); }
  bool mentions(const std::function<bool(const Symbol&)>& wanted) const { return tree_->mentions(wanted); }

  // With the names of `let` written out.
  const std::string& text() const { return text_; }
  const std::string& place() const { return place_; }

 private:
  std::string text_;
  std::string place_;
  std::shared_ptr<const Term> tree_;
};

}  // namespace fuselab
