#include "harness/spec/expression_parser.h"

#include <fmt/format.h>

#include "harness/spec/expression.h"

namespace fuselab {
namespace {

template <typename... Operands>
Term joined(const Operation* operation, Operands... operands) {
  Term term{operation};
  (term.operands.push_back(std::move(operands)), ...);
  return term;
}

}  // namespace

std::string expression_text(const JsonNode& node) {
  if (node.is_string()) return node.text();
  if (!node.is_bool() && !node.is_number()) node.fail_type("an expression");
  return fmt::format("{}", node.is_bool() ? static_cast<double>(node.flag()) : node.number());
}

std::string column_message(std::string_view place, std::string_view text, std::size_t column,
                           std::string_view cause) {
  constexpr std::size_t kShown = 50;
  const std::size_t start = column - 1 - std::min(column - 1, kShown);
  std::string excerpt = printable(text.substr(start, 2 * kShown));
  std::ranges::replace_if(
      excerpt, [](char character) { return character == '\n' || character == '\t'; }, ' ');
  return fmt::format("{}: column {}: {}\n  {}\n  {:>{}}", place, column, cause, excerpt, '^', column - start);
}

ExpressionParser::ExpressionParser(std::string text, std::string place, const Scope& scope,
                                   const ExpressionParser* outer, const JsonNode* definition)
    : text_(std::move(text)),
      place_(std::move(place)),
      scope_(scope),
      outer_(outer),
      definition_(definition),
      depth_(outer != nullptr ? outer->depth_ : 0) {
  add_length(text_.size());
  advance(0);
}

Term ExpressionParser::parse() {
  Term term = parse_conditional();
  if (rest().starts_with(',')) fail("a comma can only part the arguments of a function");
  if (rest().starts_with('^')) fail("a power is written pow(x, y)");
  if (!rest().empty()) fail_expected("an operator");
  return term;
}

void ExpressionParser::fail_at(std::size_t column, std::string_view cause) const {
  throw InputError(column_message(place_, text_, column, cause));
}

void ExpressionParser::fail_expected(std::string_view wanted) const {
  if (!rest().empty() && static_cast<unsigned char>(rest().front()) > '~')
    fail("this character is not ASCII; if it was pasted, type it again");
  fail(fmt::format("expected {}{}", wanted, rest().empty() ? ", but the expression ends" : ""));
}

void ExpressionParser::add_length(std::size_t characters) {
  length_ += characters;
  if (length_ <= kLongestExpression) return;
  throw InputError(
      fmt::format("{}: an expression has at most {} characters, with those of the names of `let` in it",
                  place_, kLongestExpression));
}

std::string ExpressionParser::next_word() const {
  const auto in_word = [](char character) { return is_identifier_character(character) || character == '.'; };
  const std::string_view text = rest();
  return {text.begin(), std::ranges::find_if_not(text, in_word)};
}

bool ExpressionParser::is_followed_by(const std::string& word, std::string_view sign) const {
  return trim(rest().substr(word.size())).starts_with(sign);
}

void ExpressionParser::advance(std::size_t characters) {
  position_ = std::min(text_.find_first_not_of(" \t\r\n", position_ + characters), text_.size());
}

bool ExpressionParser::take(std::string_view sign) {
  if (!rest().starts_with(sign)) return false;
  advance(sign.size());
  return true;
}

void ExpressionParser::expect(std::string_view sign) {
  if (!take(sign)) fail_expected(fmt::format("'{}'", sign));
}

const Operation* ExpressionParser::take_operator(Operation::Form form) {
  for (const Operation& operation : all_operations()) {
    if (operation.form == form && take(operation.name)) return &operation;
  }
  return nullptr;
}

// Every recursion passes through here.
Term ExpressionParser::nested(const std::function<Term()>& parse_inner) {
  if (++depth_ > kDeepestExpression) fail(fmt::format("nested more than {} deep", kDeepestExpression));
  Term term = parse_inner();
  --depth_;
  return term;
}

Term ExpressionParser::parse_nested() {
  return nested([this] { return parse_conditional(); });
}

Term ExpressionParser::parse_conditional() {
  Term condition = parse_infix(Operation::Form::logical_or);
  const Operation* conditional = take_operator(Operation::Form::conditional);
  if (conditional == nullptr) return condition;
  Term chosen = parse_nested();
  expect(":");
  return joined(conditional, std::move(condition), std::move(chosen), parse_nested());
}

Term ExpressionParser::parse_infix(Operation::Form form) {
  if (form == Operation::Form::prefix) return parse_operand();
  const auto tighter = static_cast<Operation::Form>(static_cast<int>(form) + 1);
  Term term = parse_infix(tighter);
  while (const Operation* infix = take_operator(form))
    term = joined(infix, std::move(term), parse_infix(tighter));
  return term;
}

Term ExpressionParser::parse_operand() {
  if (const Operation* prefix = take_operator(Operation::Form::prefix))
    return joined(prefix, nested([this] { return parse_operand(); }));
  if (take("(")) {
    Term term = parse_nested();
    expect(")");
    return term;
  }
  const std::string word = next_word();
  if (word.empty()) fail_expected("a number, a name or '('");
  return parse_word(word);
}

Names ExpressionParser::known_functions() const {
  Names known;
  for (const Operation& operation : all_operations()) {
    if (operation.form == Operation::Form::call) known.emplace_back(operation.name);
  }
  return known;
}

Term ExpressionParser::parse_word(const std::string& word) {
  if (is_followed_by(word, "(")) {
    const std::span<const Operation> operations = all_operations();
    const auto function = std::ranges::find(operations, to_lower(word), &Operation::name);
    if (function == operations.end()) fail(unknown_name("function", to_lower(word), known_functions()));
    return parse_call(*function);
  }
  if (const JsonNode* definition = scope_.find_let(word)) return parse_let(word, *definition);
  // Names come first, since some start with a digit.
  if (const std::optional<Symbol> symbol = scope_.find(word)) {
    advance(word.size());
    return {.symbol = *symbol};
  }
  char* end = nullptr;
  const std::string text(rest());
  const double number = std::strtod(text.c_str(), &end);
  const auto length = static_cast<std::size_t>(end - text.c_str());
  if (is_identifier(word) || length < word.size()) fail(unknown_name("name", word, known_names()));
  advance(length);
  return {.symbol = {.value = number}};
}

Term ExpressionParser::parse_call(const Operation& function) {
  const std::size_t start = column();
  advance(function.name.size());
  expect("(");
  Term term = joined(&function, parse_nested());
  while (take(",")) {
    if (function.variadic && term.operands.size() == 2) term = joined(&function, std::move(term));
    term.operands.push_back(parse_nested());
  }
  expect(")");
  if (term.operands.size() == function.operands) return term;
  if (function.variadic) return std::move(term.operands.front());
  fail_at(start, fmt::format("{} takes {}", function.name,
                             counted(static_cast<std::int64_t>(function.operands), "argument")));
}

Term ExpressionParser::parse_let(const std::string& name, const JsonNode& definition) {
  for (const ExpressionParser* user = this; user != nullptr; user = user->outer_) {
    if (user->definition_ == &definition) fail(fmt::format("'{}' is defined by itself", name));
  }
  return nested([&] {
    ExpressionParser inner(expression_text(definition), definition.place(), scope_, this, &definition);
    Term term = inner.parse();
    add_length(inner.length_);
    const bool is_bare =
        term.operation == nullptr || term.operation->form == Operation::Form::call || name == trim(text_);
    written_ += text_.substr(copied_, position_ - copied_);
    written_ += is_bare ? inner.written_out() : "(" + inner.written_out() + ")";
    copied_ = position_ + name.size();
    advance(name.size());
    return term;
  });
}

}  // namespace fuselab
