#include "harness/spec/expression.h"

#include "harness/spec/expression_parser.h"

namespace fuselab {

Expression::Expression(double constant)
    : text_(value_text(constant)), tree_(std::make_shared<const Term>(Term{.symbol = {.value = constant}})) {}

Expression::Expression(const std::string& text, std::string place, const Scope& scope)
    : place_(std::move(place)) {
  ExpressionParser parser(text, place_, scope);
  tree_ = std::make_shared<const Term>(parser.parse());
  text_ = parser.written_out();
}

Expression::Expression(const JsonNode& node, const Scope& scope)
    : Expression(expression_text(node), node.place(), scope) {}

}  // namespace fuselab
