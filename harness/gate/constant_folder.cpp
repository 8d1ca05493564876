#include "harness/gate/constant_folder.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "harness/spec/term.h"

namespace fuselab {
namespace {

constexpr int kDeepestNesting = 200;

int precedence_of(std::string_view sign) {
  static const std::map<std::string_view, int> levels{
      {"||", 1}, {"&&", 2}, {"|", 3},  {"^", 4},  {"&", 5}, {"==", 6}, {"!=", 6}, {"<", 7},  {">", 7},
      {"<=", 7}, {">=", 7}, {"<<", 8}, {">>", 8}, {"+", 9}, {"-", 9},  {"*", 10}, {"/", 10}, {"%", 10}};
  const auto found = levels.find(sign);
  return found != levels.end() ? found->second : 0;
}

struct TypeSize {
  double element_bytes = 4;
  double lanes = 1;
};

std::optional<TypeSize> type_size(std::string_view word) {
  static const std::map<std::string_view, double> bytes{{"char", 1}, {"short", 2},  {"half", 2},
                                                        {"int", 4},  {"float", 4},  {"unsigned", 4},
                                                        {"long", 8}, {"double", 8}, {"size_t", 8}};
  if (word.starts_with('u') && word != "unsigned") word.remove_prefix(1);
  const std::size_t digits = std::min(word.find_first_of("123456789"), word.size());
  const auto base = bytes.find(word.substr(0, digits));
  if (base == bytes.end()) return std::nullopt;
  // As in float4, int16_t and float32x4_t.
  int first = 1;
  int second = 1;
  const char* const end = word.data() + word.size();
  const char* const rest = std::from_chars(word.data() + digits, end, first).ptr;
  if (rest != end && *rest == 'x') std::from_chars(rest + 1, end, second);
  return rest == end ? TypeSize{base->second, 1.0 * first} : TypeSize{first / 8.0, 1.0 * second};
}

double folded(double left, std::string_view sign, double right, bool is_real) {
  const auto bits = [](double value) {
    return static_cast<std::int64_t>(std::clamp(value, -0x1p62, 0x1p62));
  };
  if (sign == "<<") return left * std::exp2(right);
  if (sign == ">>") return std::floor(left / std::exp2(right));
  if (sign == "&") return static_cast<double>(bits(left) & bits(right));
  if (sign == "|") return static_cast<double>(bits(left) | bits(right));
  if (sign == "^") return static_cast<double>(bits(left) ^ bits(right));
  const double value = operation_named(sign, 2).apply(left, right);
  return is_real ? value : std::trunc(value);
}

bool is_number_token(std::string_view word) {
  return !word.empty() && (std::isdigit(word[0] & 0x7f) != 0 || (word[0] == '.' && word.size() > 1));
}

}  // namespace

std::string_view ConstantFolder::token(std::ptrdiff_t offset) const {
  const std::ptrdiff_t at = at_ + offset;
  return at >= 0 && at < std::ssize(tokens_) ? std::string_view(tokens_[at]) : std::string_view();
}

bool ConstantFolder::take(std::string_view wanted) {
  if (token() != wanted) return false;
  ++at_;
  return true;
}

void ConstantFolder::note(const Value& value, Use use, const std::string& name) {
  if (value.number && std::isfinite(*value.number))
    constants_.push_back({*value.number, value.is_real, use, name});
}

std::optional<double> ConstantFolder::read(std::span<const std::string> tokens) {
  tokens_ = tokens;
  at_ = 0;
  const std::vector<Value> values = list("");
  for (const Value& value : values) note(value, Use::other);
  return values.size() == 1 ? values[0].number : std::nullopt;
}

// The expressions up to the closing sign.
std::vector<ConstantFolder::Value> ConstantFolder::list(std::string_view closing) {
  std::vector<Value> values;
  while (!token().empty() && !take(closing)) {
    const std::ptrdiff_t start = at_;
    // A table's entries are data.
    const bool is_in_table = token(-1) == "," && is_number_token(token(-2)) && token(1) == ",";
    if (Value value = conditional(); at_ > start && !is_in_table) values.push_back(std::move(value));
    if (at_ > start) continue;
    in_enum_ &= token() != "}";
    ++at_;
  }
  return values;
}

ConstantFolder::Value ConstantFolder::conditional() {
  if (depth_ > kDeepestNesting) return {};
  ++depth_;
  Value value = binary(1);
  if (take("?")) {
    const Value first = conditional();
    const Value second = take(":") ? conditional() : Value{};
    for (const Value& either : value.number ? std::vector<Value>{} : std::vector{first, second})
      note(either, Use::size);
    value = !value.number ? Value{} : *value.number != 0 ? first : second;
  }
  --depth_;
  return value;
}

ConstantFolder::Value ConstantFolder::binary(int least_precedence) {
  const std::ptrdiff_t start = at_;
  Value left = unary();
  while (at_ > start && precedence_of(token()) >= least_precedence) {
    const std::string_view sign = token();
    ++at_;
    left = combined(left, sign, binary(precedence_of(sign) + 1));
  }
  return left;
}

ConstantFolder::Value ConstantFolder::combined(const Value& left, std::string_view sign, const Value& right) {
  if (sign == "&&" || sign == "||") {
    const bool decisive = sign == "||";
    const auto decides = [=](const Value& side) { return side.number && (*side.number != 0) == decisive; };
    if (decides(left) || decides(right)) return {decisive ? 1 : 0};
    return left.number && right.number ? Value{decisive ? 0 : 1} : Value{};
  }
  const bool compares =
      precedence_of(sign) == precedence_of("==") || precedence_of(sign) == precedence_of("<");
  const bool is_real = left.is_real || right.is_real;
  if (left.number && right.number) {
    const double value = folded(*left.number, sign, *right.number, is_real);
    return std::isnan(value) ? Value{} : Value{value, is_real && !compares};
  }
  const bool divides = sign == "/" || sign == "%";
  note(left, compares ? Use::compared : divides ? Use::size : Use::other, right.name);
  if (right.number && (sign == "<<" || sign == ">>")) {
    note({std::exp2(*right.number)}, Use::other);
  } else if (right.number && sign == "&") {
    // A mask of the low bits, or of all others.
    note({*right.number < 0 ? -*right.number : *right.number + 1}, Use::other);
  } else {
    note(right, compares ? Use::compared : divides ? Use::size : Use::other, left.name);
  }
  return {};
}

ConstantFolder::Value ConstantFolder::unary() {
  const std::ptrdiff_t first = at_;
  const auto is_cast = [&] { return token() == "(" && token(2) == ")" && type_size(token(1)); };
  while (is_cast() || (token().size() == 1 && std::string_view("-+!~").find(token()) != std::string::npos))
    at_ += is_cast() ? 3 : 1;
  const std::ptrdiff_t last = at_;
  Value value = operand();
  for (std::ptrdiff_t prefix = last; prefix-- > first;) {
    const std::string& sign = tokens_[prefix];
    if (sign == "-" || sign == "!" || sign == "~") value.name.clear();
    if (!value.number) continue;
    if (sign == "-") value.number = -*value.number;
    if (sign == "!") value.number = *value.number == 0 ? 1 : 0;
    if (sign == "~") value.number = -*value.number - 1;
  }
  return value;
}

ConstantFolder::Value ConstantFolder::operand() {
  if (take("(")) {
    const std::vector<Value> values = list(")");
    if (values.size() == 1) return values[0];
    for (const Value& value : values) note(value, Use::other);
    return {};
  }
  if (is_identifier(token())) return named();
  if (!is_number_token(token())) return {};
  std::string digits = to_lower(token());
  ++at_;
  std::erase(digits, '\'');
  const bool is_hexadecimal = digits.starts_with("0x");
  double number = 0;
  std::from_chars(digits.data() + (is_hexadecimal ? 2 : 0), digits.data() + digits.size(), number,
                  is_hexadecimal ? std::chars_format::hex : std::chars_format::general);
  return {number, digits.find_first_of(is_hexadecimal ? ".p" : ".e") != std::string::npos};
}

ConstantFolder::Value ConstantFolder::named() {
  const std::string name(token());
  const std::optional<TypeSize> type = type_size(token(-1));
  const bool is_declared =
      is_identifier(token(-1)) && token(-1) != "return" && token(-1) != "else" && token(-1) != "case";
  bool is_constant = in_enum_;
  for (int back = -1; is_declared && back >= -4 && (is_identifier(token(back)) || token(back) == "::");
       --back)
    is_constant |= token(back).starts_with("const") || token(back) == "__constant";
  ++at_;
  in_enum_ = name == "enum" || (in_enum_ && token() != ";");
  if (is_declared) named_.erase(name);
  if (name == "case") {
    note(binary(1), Use::compared, switched_);
    return {};
  }
  if (take("=")) {
    const Value value = conditional();
    if (is_constant && value.number) named_[name] = value;
    if (!is_constant) note(value, Use::size);
    return {};
  }
  if (name.ends_with("_cast") && token() == "<" && token(2) == ">") {
    at_ += 3;
    return conditional();
  }
  if (take("(")) return call(name);
  if (take("+=")) note(conditional(), Use::size);
  if (const auto known = named_.find(name); known != named_.end()) {
    note(known->second, Use::size);
    return known->second;
  }
  if (token() != "[") return {.name = name};
  for (double elements = 1; take("[");) {
    for (const Value& length : list("]")) {
      note(length, is_declared ? Use::size : Use::other);
      if (!is_declared || !length.number) continue;
      elements *= *length.number;
      for (const double lanes : {1.0, type.value_or(TypeSize{}).lanes}) note({elements * lanes}, Use::size);
    }
  }
  return {};
}

ConstantFolder::Value ConstantFolder::call(const std::string& function) {
  const std::vector<Value> arguments = list(")");
  if (arguments.size() == 1) {
    const std::optional<TypeSize> type = type_size(arguments[0].name);
    if (function == "sizeof" && type) return {type->element_bytes * type->lanes};
    if (function == "switch") switched_ = arguments[0].name;
    if (type_size(function)) return arguments[0];
  }
  const std::string lower = to_lower(function);
  const auto is_called = [&](const char* part) { return lower.find(part) != std::string::npos; };
  const bool limits = is_called("min") || is_called("max") || is_called("clamp");
  if ((lower == "min" || lower == "max") && arguments.size() == 2 && arguments[0].number &&
      arguments[1].number)
    return arguments[(*arguments[0].number < *arguments[1].number) == (lower == "min") ? 0 : 1];
  const auto variable = std::ranges::find_if(arguments, [](const Value& one) { return !one.number; });
  for (const Value& argument : arguments)
    note(argument, limits ? Use::compared : Use::other,
         limits && variable != arguments.end() ? variable->name : "");
  return {};
}

}  // namespace fuselab
