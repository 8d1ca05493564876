#include "harness/spec/expression.h"

#include <fmt/format.h>
#include <muParser.h>

#include <mutex>
#include <utility>

#include "harness/spec/source.h"

namespace fuselab {
namespace {

constexpr std::size_t kLongestExpression = 4000;

std::size_t word_length(std::string_view text) {
  return std::ranges::find_if_not(
             text, [](char character) { return is_identifier_character(character) || character == '.'; }) -
         text.begin();
}

std::size_t operator_length(std::string_view text) {
  for (const std::string_view pair : {"==", "!=", "<=", ">=", "&&", "||"}) {
    if (text.starts_with(pair)) return 2;
  }
  return std::string_view("+-*/%<>!?:(),").find(text[0]) == std::string_view::npos ? 0 : 1;
}

// A number or a name at the start of `rest`, which moves past it.
Symbol take_value(std::string_view& rest, const JsonNode& node, const Scope& scope) {
  const std::string word(rest.substr(0, word_length(rest)));
  if (const std::optional<Symbol> symbol = scope.find(word)) {
    rest.remove_prefix(word.size());
    return *symbol;
  }
  char* end = nullptr;
  const double number = std::strtod(rest.data(), &end);
  const auto length = static_cast<std::size_t>(end - rest.data());
  if (std::isalpha(static_cast<unsigned char>(word[0])) != 0 || length < word.size())
    node.fail(unknown_name("name", word, scope.names()));
  rest.remove_prefix(length);
  return {.value = number};
}

// Gives muParser only operators, the four functions and variables v0, v1 and so on, since it would
// take more than manifests may say.
std::string translate(const std::string& text, const JsonNode& node, const Scope& scope,
                      std::vector<Symbol>& symbols) {
  const Names functions{"ceil_div", "floor", "min", "max"};
  std::string translated;
  // muParser refuses two prefix operators in a row, so each gets parentheses around its operand.
  // These are the ones still to close, for each parenthesis that the text itself has open.
  std::vector<std::size_t> prefixes{0};
  bool after_operand = false;
  const auto end_operand = [&] {
    translated.append(std::exchange(prefixes.back(), 0), ')');
    after_operand = true;
  };
  for (std::string_view rest = trim(text); !rest.empty(); rest = trim(rest)) {
    const std::size_t word = word_length(rest);
    const std::size_t length = word > 0 ? word : operator_length(rest);
    if (length == 0)
      node.fail(fmt::format("'{}' cannot stand in an expression", printable(rest.substr(0, 1))));
    const bool is_call = word > 0 && trim(rest.substr(word)).starts_with('(');
    if (word > 0 && !is_call) {
      translated += fmt::format(" v{} ", symbols.size());
      symbols.push_back(take_value(rest, node, scope));
      end_operand();
      continue;
    }
    const std::string token = to_lower(rest.substr(0, length));
    if (is_call && !contains(functions, token)) node.fail(unknown_name("function", token, functions));
    translated += token == "(" ? token : " " + token;
    rest.remove_prefix(length);
    if (!std::exchange(after_operand, false) && contains({"!", "-", "+"}, token)) {
      translated += '(';
      ++prefixes.back();
    }
    if (token == "(") prefixes.push_back(0);
    if (token == ")" && prefixes.size() > 1) {
      prefixes.pop_back();
      end_operand();
    }
  }
  return translated;
}

}  // namespace

struct Expression::Program {
  Program(const std::string& translated, std::size_t variables) : text(translated), values(variables) {
    // The optimiser reorders arithmetic, which gets floor((x - 1) / 3) wrong.
    parser.EnableOptimizer(false);
    parser.DefineFun(
        "floor", +[](double x) { return std::floor(x); });
    parser.DefineFun(
        "ceil_div", +[](double x, double y) { return std::ceil(x / y); });
    parser.DefineOprt(
        "%", +[](double x, double y) { return std::fmod(x, y); }, mu::prMUL_DIV);
    parser.DefineInfixOprt(
        "!", +[](double x) { return x == 0 ? 1.0 : 0.0; });
    for (std::size_t index = 0; index < variables; ++index)
      parser.DefineVar(fmt::format("v{}", index), &values[index]);
    parser.SetExpr(translated);
    parser.Eval();
  }

  std::string text;
  std::mutex mutex;
  std::vector<double> values;
  mu::Parser parser;
};

Expression::Expression(double constant) : text_(value_text(constant)), symbols_{{.value = constant}} {}

Expression::Expression(const JsonNode& node, const Scope& scope) {
  if (!node.is_string()) {
    if (!node.is_bool() && !node.is_number()) node.fail_type("an expression");
    *this = Expression(node.is_bool() ? static_cast<double>(node.flag()) : node.number());
    place_ = node.place();
    return;
  }
  text_ = node.text();
  place_ = node.place();
  if (text_.size() > kLongestExpression)
    node.fail(fmt::format("an expression has at most {} characters", kLongestExpression));
  const std::string translated = translate(text_, node, scope, symbols_);
  if (trim(translated) == "v0") return;
  try {
    program_ = std::make_shared<Program>(translated, symbols_.size());
  } catch (const mu::ParserError& error) {
    const bool ends_early =
        error.GetCode() == mu::ecUNEXPECTED_EOF || error.GetCode() == mu::ecEMPTY_EXPRESSION;
    node.fail(fmt::format("'{}' is not a valid expression: {}", text_,
                          error.GetCode() == mu::ecMISSING_PARENS ? "a parenthesis is not closed"
                          : ends_early                            ? "it ends too early"
                                       : "an operator or an operand is out of place"));
  }
  if (program_->parser.GetNumResults() != 1) node.fail("a comma can only part the arguments of a function");
}

std::string Expression::rewritten(const std::function<std::string(const Symbol&)>& spell) const {
  if (!program_) return spell(symbols_.front());
  std::string text;
  std::size_t next = 0;
  for (const std::string_view token : tokens_of(program_->text))
    text += token == fmt::format("v{}", next) ? spell(symbols_[next++]) : std::string(token);
  return text;
}

double Expression::evaluate(const Lookup& lookup) const {
  if (!program_) return lookup(symbols_.front());
  // Outside the lock, since a lookup may evaluate other expressions.
  std::vector<double> values(symbols_.size());
  std::ranges::transform(symbols_, values.begin(), std::cref(lookup));
  const std::scoped_lock lock(program_->mutex);
  std::ranges::copy(values, program_->values.begin());
  return program_->parser.Eval();
}

}  // namespace fuselab
