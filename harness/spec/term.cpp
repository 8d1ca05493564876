#include "harness/spec/term.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

using Form = Operation::Form;

template <typename Function>
double applied(double x, double y) {
  return static_cast<double>(Function{}(x, y));
}

bool needs_parentheses(const Term& parent, std::size_t position) {
  const Operation* inner = parent.operands[position].operation;
  const Form outer = parent.operation->form;
  if (inner == nullptr) return false;
  // C ranks == below <, where manifests rank them alike, and it reads two signs as -- or ++.
  if (inner->form == outer)
    return position > 0 || outer == Form::conditional || outer == Form::comparison || outer == Form::prefix;
  // Compilers warn about a bare && inside ||.
  return inner->form < outer || (inner->form == Form::logical_and && outer == Form::logical_or);
}

std::string written(const Operation& operation, const Names& operands, const char* space) {
  if (operation.form == Form::call) return fmt::format("{}({})", operation.name, join(operands, ","));
  if (operation.form == Form::prefix) return fmt::format("{}{}", operation.name, operands[0]);
  if (operation.form == Form::conditional)
    return fmt::format("{1}{0}?{0}{2}{0}:{0}{3}", space, operands[0], operands[1], operands[2]);
  return join(operands, fmt::format("{0}{1}{0}", space, operation.name));
}

std::string c_constant(double value) {
  if (std::isnan(value)) return "(double)NAN";
  std::string digits = std::isinf(value) ? "HUGE_VAL" : fmt::format("{}", std::abs(value));
  if (digits.find_first_not_of("0123456789") == std::string::npos) digits += ".0";
  return std::signbit(value) ? "(-" + digits + ")" : digits;
}

// Truths are integers in C, and are converted wherever they meet numbers.
std::string c_code(const Term& term, bool as_truth, const Term::Spelling& spell) {
  if (term.is_truth() != as_truth)
    return fmt::format(fmt::runtime(as_truth ? "(({}) != 0)" : "(double)({})"),
                       c_code(term, !as_truth, spell));
  if (term.operation == nullptr)
    return term.is_constant() ? c_constant(term.symbol.value) : spell(term.symbol);
  const Operation& operation = *term.operation;
  const bool is_logical = term.is_truth() && operation.form != Form::comparison;
  Names operands;
  for (std::size_t position = 0; position < term.operands.size(); ++position) {
    const bool is_condition = is_logical || (operation.form == Form::conditional && position == 0);
    const std::string code = c_code(term.operands[position], is_condition, spell);
    operands.push_back(operation.c_format.empty() && needs_parentheses(term, position) ? "(" + code + ")"
                                                                                       : code);
  }
  if (operation.c_format.empty()) return written(operation, operands, " ");
  return fmt::format(fmt::runtime(operation.c_format), operands.front(), operands.back());
}

}  // namespace

std::span<const Operation> all_operations() {
  using enum Operation::Form;
  using enum Operation::Result;
  // A sign comes before any shorter one that starts it.
  static constexpr auto kOperations = std::to_array<Operation>({
      {"?", conditional, 3, whole_if_operands_are},
      {"||", logical_or, 2, truth},
      {"&&", logical_and, 2, truth},
      {"==", comparison, 2, truth, applied<std::equal_to<>>},
      {"!=", comparison, 2, truth, applied<std::not_equal_to<>>},
      {"<=", comparison, 2, truth, applied<std::less_equal<>>},
      {">=", comparison, 2, truth, applied<std::greater_equal<>>},
      {"<", comparison, 2, truth, applied<std::less<>>},
      {">", comparison, 2, truth, applied<std::greater<>>},
      {"+", sum, 2, whole_if_operands_are, applied<std::plus<>>},
      {"-", sum, 2, whole_if_operands_are, applied<std::minus<>>},
      {"*", product, 2, whole_if_operands_are, applied<std::multiplies<>>},
      {"/", product, 2, real, applied<std::divides<>>},
      {"%", product, 2, whole_if_operands_are, [](double x, double y) { return std::fmod(x, y); },
       "fmod({}, {})"},
      {"!", prefix, 1, truth, [](double x, double) { return x == 0 ? 1.0 : 0.0; }},
      {"-", prefix, 1, whole_if_operands_are, [](double x, double) { return -x; }},
      {"+", prefix, 1, whole_if_operands_are, [](double x, double) { return x; }},
      {"ceil_div", call, 2, whole, [](double x, double y) { return std::ceil(x / y); }, "ceil(({}) / ({}))"},
      {"floor", call, 1, whole, [](double x, double) { return std::floor(x); }, "floor({})"},
      {"min", call, 2, whole_if_operands_are, [](double x, double y) { return std::min(x, y); },
       "fuselab_min({}, {})", true},
      {"max", call, 2, whole_if_operands_are, [](double x, double y) { return std::max(x, y); },
       "fuselab_max({}, {})", true},
      {"round", call, 1, whole, [](double x, double) { return std::round(x); }, "round({})"},
      {"abs", call, 1, whole_if_operands_are, [](double x, double) { return std::abs(x); }, "fabs({})"},
      {"sqrt", call, 1, real, [](double x, double) { return std::sqrt(x); }, "sqrt({})"},
      {"rsqrt", call, 1, real, [](double x, double) { return 1 / std::sqrt(x); }, "(1 / sqrt({}))"},
      {"pow", call, 2, real, [](double x, double y) { return std::pow(x, y); }, "pow({}, {})"},
      {"exp", call, 1, real, [](double x, double) { return std::exp(x); }, "exp({})"},
      {"expm1", call, 1, real, [](double x, double) { return std::expm1(x); }, "expm1({})"},
      {"log", call, 1, real, [](double x, double) { return std::log(x); }, "log({})"},
      {"log1p", call, 1, real, [](double x, double) { return std::log1p(x); }, "log1p({})"},
      {"tanh", call, 1, real, [](double x, double) { return std::tanh(x); }, "tanh({})"},
      {"erf", call, 1, real, [](double x, double) { return std::erf(x); }, "erf({})"},
      {"sin", call, 1, real, [](double x, double) { return std::sin(x); }, "sin({})"},
      {"cos", call, 1, real, [](double x, double) { return std::cos(x); }, "cos({})"},
  });
  return kOperations;
}

const Operation& operation_named(std::string_view name, std::size_t operands) {
  return *std::ranges::find_if(
      all_operations(), [&](const Operation& row) { return row.name == name && row.operands == operands; });
}

double Term::evaluate(const Lookup& lookup) const {
  if (operation == nullptr) return is_constant() ? symbol.value : lookup(symbol);
  const double first = operands[0].evaluate(lookup);
  switch (operation->form) {
    case Form::conditional:
      return operands[first != 0 ? 1 : 2].evaluate(lookup);
    case Form::logical_or:
      return static_cast<double>(first != 0 || operands[1].evaluate(lookup) != 0);
    case Form::logical_and:
      return static_cast<double>(first != 0 && operands[1].evaluate(lookup) != 0);
    default:
      return operation->apply(first, operation->operands > 1 ? operands[1].evaluate(lookup) : 0);
  }
}

bool Term::mentions(const std::function<bool(const Symbol&)>& wanted) const {
  if (operation == nullptr) return wanted(symbol);
  return std::ranges::any_of(operands, [&](const Term& operand) { return operand.mentions(wanted); });
}

std::string Term::print(const Spelling& spell) const {
  if (is_constant()) {
    const double value = symbol.value;
    if (!std::isfinite(value)) return std::isnan(value) ? "(0/0)" : value > 0 ? "(1/0)" : "(-1/0)";
    return std::signbit(value) ? fmt::format("({})", value) : fmt::format("{}", value);
  }
  if (operation == nullptr) return spell(symbol);
  Names texts;
  for (const Term& operand : operands) {
    const std::string text = operand.print(spell);
    texts.push_back(operation->form != Form::call && needs_parentheses(*this, texts.size()) ? "(" + text + ")"
                                                                                            : text);
  }
  return written(*operation, texts, "");
}

std::string Term::print_c(const Spelling& spell) const { return c_code(*this, false, spell); }

}  // namespace fuselab
