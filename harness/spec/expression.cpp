#include "harness/spec/expression.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

std::string expression_text(const JsonNode& node) {
  if (node.is_string()) return node.text();
  if (!node.is_bool() && !node.is_number()) node.fail_type("an expression");
  return fmt::format("{}", node.is_bool() ? static_cast<double>(node.flag()) : node.number());
}

// Recursive descent, with one level for each form of operation. A name of `let` gets a parser of its own.
class ExpressionParser {
 public:
  ExpressionParser(const std::string& text, const std::string& place, const Scope& scope,
                   const ExpressionParser* outer = nullptr, const JsonNode* definition = nullptr)
      : text_(text),
        place_(place),
        scope_(scope),
        outer_(outer),
        definition_(definition),
        depth_(outer != nullptr ? outer->depth_ : 0) {}

  Term parse() {
    add_length(text_.size());
    advance(0);
    Term term = parse_conditional();
    if (rest().starts_with(',')) fail("a comma can only part the arguments of a function");
    if (!rest().empty()) fail_expected("an operator");
    return term;
  }

  std::string written_out() const { return written_ + text_.substr(copied_); }

 private:
  using Form = Operation::Form;

  [[noreturn]] void fail(std::string_view cause) const {
    constexpr std::size_t kShown = 50;
    const std::size_t start = position_ - std::min(position_, kShown);
    std::string excerpt = printable(text_.substr(start, 2 * kShown));
    std::ranges::replace_if(
        excerpt, [](char character) { return character == '\n' || character == '\t'; }, ' ');
    throw InputError(fmt::format("{}: column {}: {}\n  {}\n  {:>{}}", place_, position_ + 1, cause, excerpt,
                                 '^', position_ - start + 1));
  }

  [[noreturn]] void fail_expected(std::string_view wanted) const {
    if (!rest().empty() && static_cast<unsigned char>(rest().front()) > '~')
      fail("this character is not ASCII; if it was pasted, type it again");
    fail(fmt::format("expected {}{}", wanted, rest().empty() ? ", but the expression ends" : ""));
  }

  void add_length(std::size_t characters) {
    length_ += characters;
    if (length_ <= kLongestExpression) return;
    throw InputError(
        fmt::format("{}: an expression has at most {} characters, with those of the names of `let` in it",
                    place_, kLongestExpression));
  }

  std::string_view rest() const { return std::string_view(text_).substr(position_); }

  // Moves past these characters and the blanks after them.
  void advance(std::size_t characters) {
    position_ = std::min(text_.find_first_not_of(" \t\r\n", position_ + characters), text_.size());
  }

  bool take(std::string_view sign) {
    if (!rest().starts_with(sign)) return false;
    advance(sign.size());
    return true;
  }

  void expect(std::string_view sign) {
    if (!take(sign)) fail_expected(fmt::format("'{}'", sign));
  }

  const Operation* take_operator(Form form) {
    for (const Operation& operation : all_operations()) {
      if (operation.form == form && take(operation.name)) return &operation;
    }
    return nullptr;
  }

  template <typename... Operands>
  static Term joined(const Operation* operation, Operands... operands) {
    Term term{operation};
    (term.operands.push_back(std::move(operands)), ...);
    return term;
  }

  // Every recursion passes through here.
  Term nested(const std::function<Term()>& parse_inner) {
    if (++depth_ > kDeepestExpression) fail(fmt::format("nested more than {} deep", kDeepestExpression));
    Term term = parse_inner();
    --depth_;
    return term;
  }

  Term parse_nested() {
    return nested([this] { return parse_conditional(); });
  }

  Term parse_conditional() {
    Term condition = parse_infix(Form::logical_or);
    const Operation* conditional = take_operator(Form::conditional);
    if (conditional == nullptr) return condition;
    Term chosen = parse_nested();
    expect(":");
    return joined(conditional, std::move(condition), std::move(chosen), parse_nested());
  }

  Term parse_infix(Form form) {
    if (form == Form::prefix) return parse_operand();
    const auto tighter = static_cast<Form>(static_cast<int>(form) + 1);
    Term term = parse_infix(tighter);
    while (const Operation* infix = take_operator(form))
      term = joined(infix, std::move(term), parse_infix(tighter));
    return term;
  }

  Term parse_operand() {
    if (const Operation* prefix = take_operator(Form::prefix))
      return joined(prefix, nested([this] { return parse_operand(); }));
    if (take("(")) {
      Term term = parse_nested();
      expect(")");
      return term;
    }
    const auto in_word = [](char character) {
      return is_identifier_character(character) || character == '.';
    };
    const std::string_view text = rest();
    const std::string word(text.begin(), std::ranges::find_if_not(text, in_word));
    if (word.empty()) fail_expected("a number, a name or '('");
    if (trim(text.substr(word.size())).starts_with('(')) return parse_call(to_lower(word));
    if (const JsonNode* definition = scope_.find_let(word)) return parse_let(word, *definition);
    // Names come first, since some start with a digit.
    if (const std::optional<Symbol> symbol = scope_.find(word)) {
      advance(word.size());
      return {.symbol = *symbol};
    }
    char* end = nullptr;
    const std::string rest(text);
    const double number = std::strtod(rest.c_str(), &end);
    const auto length = static_cast<std::size_t>(end - rest.c_str());
    if (is_identifier(word) || length < word.size()) fail(unknown_name("name", word, scope_.names()));
    advance(length);
    return {.symbol = {.value = number}};
  }

  Term parse_call(const std::string& name) {
    const std::span<const Operation> operations = all_operations();
    const auto function = std::ranges::find(operations, name, &Operation::name);
    if (function == operations.end()) {
      Names known;
      for (const Operation& operation : operations) {
        if (operation.form == Form::call) known.emplace_back(operation.name);
      }
      fail(unknown_name("function", name, known));
    }
    const std::size_t start = position_;
    advance(name.size());
    expect("(");
    Term term = joined(&*function, parse_nested());
    while (take(",")) {
      if (function->variadic && term.operands.size() == 2) term = joined(&*function, std::move(term));
      term.operands.push_back(parse_nested());
    }
    expect(")");
    if (term.operands.size() == function->operands) return term;
    if (function->variadic) return std::move(term.operands.front());
    position_ = start;
    fail(
        fmt::format("{} takes {}", name, counted(static_cast<std::int64_t>(function->operands), "argument")));
  }

  Term parse_let(const std::string& name, const JsonNode& definition) {
    for (const ExpressionParser* user = this; user != nullptr; user = user->outer_) {
      if (user->definition_ == &definition) fail(fmt::format("'{}' is defined by itself", name));
    }
    return nested([&] {
      const std::string text = expression_text(definition);
      const std::string place = definition.place();
      ExpressionParser inner(text, place, scope_, this, &definition);
      Term term = inner.parse();
      add_length(inner.length_);
      const bool is_bare =
          term.operation == nullptr || term.operation->form == Form::call || name == trim(text_);
      written_ += text_.substr(copied_, position_ - copied_);
      written_ += is_bare ? inner.written_out() : "(" + inner.written_out() + ")";
      copied_ = position_ + name.size();
      advance(name.size());
      return term;
    });
  }

  const std::string& text_;
  const std::string& place_;
  const Scope& scope_;
  const ExpressionParser* outer_;
  const JsonNode* definition_;
  std::size_t depth_;
  std::size_t position_ = 0;
  std::size_t length_ = 0;
  // The text up to `copied_`, with the names of `let` written out.
  std::string written_;
  std::size_t copied_ = 0;
};

}  // namespace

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
