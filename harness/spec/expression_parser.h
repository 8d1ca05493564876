#pragma once

#include "harness/spec/term.h"

namespace fuselab {

// A number or a boolean as text, or the text itself.
std::string expression_text(const JsonNode& node);
// "PLACE: column N: CAUSE", with the text around that column below it. Columns count from 1.
std::string column_message(std::string_view place, std::string_view text, std::size_t column,
                           std::string_view cause);

// Recursive descent, with one level for each form of operation. A name of `let` gets a parser of its own.
class ExpressionParser {
 public:
  ExpressionParser(std::string text, std::string place, const Scope& scope,
                   const ExpressionParser* outer = nullptr, const JsonNode* definition = nullptr);
  ExpressionParser(const ExpressionParser&) = delete;
  ExpressionParser& operator=(const ExpressionParser&) = delete;
  virtual ~ExpressionParser() = default;

  // From here to the end of the text.
  Term parse();
  std::string written_out() const { return written_ + text_.substr(copied_); }

 protected:
  // The operand that starts with this word, which has not been passed yet.
  virtual Term parse_word(const std::string& word);
  // For suggestions.
  virtual Names known_names() const { return scope_.names(); }
  virtual Names known_functions() const;

  std::size_t column() const { return position_ + 1; }
  [[noreturn]] void fail(std::string_view cause) const { fail_at(column(), cause); }
  [[noreturn]] void fail_at(std::size_t column, std::string_view cause) const;
  [[noreturn]] void fail_expected(std::string_view wanted) const;

  std::string_view rest() const { return std::string_view(text_).substr(position_); }
  std::string next_word() const;
  bool is_followed_by(const std::string& word, std::string_view sign) const;
  // Moves past these characters and the blanks after them.
  void advance(std::size_t characters);
  bool take(std::string_view sign);
  void expect(std::string_view sign);
  Term parse_nested();
  // The function's name comes next, in any letter case.
  Term parse_call(const Operation& function);

 private:
  void add_length(std::size_t characters);
  const Operation* take_operator(Operation::Form form);
  Term nested(const std::function<Term()>& parse_inner);
  Term parse_conditional();
  Term parse_infix(Operation::Form form);
  Term parse_operand();
  Term parse_let(const std::string& name, const JsonNode& definition);

  std::string text_;
  std::string place_;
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

}  // namespace fuselab
