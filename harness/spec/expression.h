#pragma once

#include <functional>

#include "harness/spec/json_node.h"
#include "harness/spec/symbol.h"

namespace fuselab {

// An expression of a manifest, checked when it is read. Copies share their state; any thread may evaluate.
class Expression {
 public:
  using Lookup = std::function<double(const Symbol&)>;

  explicit Expression(double constant = 0);
  // From a number, a boolean or text.
  Expression(const JsonNode& node, const Scope& scope);

  double evaluate(const Lookup& lookup) const;
  bool mentions(const std::function<bool(const Symbol&)>& wanted) const {
    return std::ranges::any_of(symbols_, wanted);
  }
  // The same in C's syntax, with `spell` giving the text for each name and number.
  std::string rewritten(const std::function<std::string(const Symbol&)>& spell) const;

  const std::string& text() const { return text_; }
  const std::string& place() const { return place_; }

 private:
  struct Program;

  std::string text_;
  std::string place_;
  std::vector<Symbol> symbols_;
  // Null where the expression is one symbol.
  std::shared_ptr<Program> program_;
};

}  // namespace fuselab
