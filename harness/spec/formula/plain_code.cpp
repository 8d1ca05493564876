#include "harness/spec/formula/plain_code.h"

#include <fmt/format.h>

#include <regex>

#include "harness/spec/macros.h"

namespace fuselab {
namespace {

// Keywords, types and functions of OpenCL C and C++, and what the code itself names.
bool is_reserved(const std::string& name) {
  static const std::regex reserved(
      "_.*|.*_t|(u?char|u?short|u?int|u?long|half|float|double|bool|quad)[0-9x]*|and|asm|auto|break|case|"
      "catch|class|"
      "complex|concept|const|constant|continue|default|delete|do|else|enum|explicit|export|extern|false|for|"
      "friend|generic|"
      "global|goto|if|inline|kernel|linux|local|namespace|new|not|operator|or|pipe|private|protected|public|"
      "read_only|"
      "register|requires|restrict|return|signed|sizeof|static|struct|switch|template|this|throw|true|try|"
      "typedef|"
      "typename|typeof|uniform|union|unix|unsigned|using|virtual|void|volatile|while|write_only|xor|"
      "element|begin|end|activate|floor_div|from_bf16|to_bf16|get_global_id|v(load|store)_half|f?(abs|min|"
      "max|mod)|"
      "floor|ceil|round|r?sqrt|pow|exp(m1)?|log(1p)?|tanh|erf|sin|cos");
  return std::regex_match(name, reserved);
}

std::string variable_name(const OperatorInfo& info, std::size_t position) {
  return position < info.axes.size() ? info.axes[position] : info.fields[position - info.axes.size()].name;
}

bool is_whole_variable(const OperatorInfo& info, std::size_t position) {
  return position < info.axes.size() ||
         std::ranges::none_of(
             info.fields[position - info.axes.size()].values,
             [](const FieldValue& value) { return std::holds_alternative<double>(value); });
}

// The names among a field's values, of all fields together. The code numbers them.
Names choice_names(const OperatorInfo& info) {
  Names names;
  for (const Field& field : info.fields) {
    for (const FieldValue& value : field.values) {
      if (const auto* name = std::get_if<std::string>(&value); name != nullptr && !contains(names, *name))
        names.push_back(*name);
    }
  }
  return names;
}

std::string choice_constant(const std::string& name) { return "IS_" + to_upper(name); }

std::string without_parentheses(const std::string& text) {
  int depth = 0;
  for (std::size_t at = 0; at + 1 < text.size(); ++at) {
    depth += text[at] == '(' ? 1 : text[at] == ')' ? -1 : 0;
    if (depth == 0) return text;
  }
  return text.size() > 2 ? text.substr(1, text.size() - 2) : text;
}

}  // namespace

std::string manifest_expression(const Term& term, const OperatorInfo& info) {
  return term.print([&](const Symbol& symbol) { return variable_name(info, symbol.index); });
}

std::string buffer_name(const Definition& definition, std::size_t array) {
  std::string name = to_lower(definition.array_name(array));
  for (std::size_t other = 0; other < array; ++other) {
    if (to_lower(definition.array_name(other)) == name) return fmt::format("{}_{}", name, array);
  }
  return name;
}

std::string PlainCode::preamble(const Definition& definition, Backend backend, std::string_view code) {
  const bool is_opencl = backend == Backend::opencl;
  const std::string_view all = is_opencl ? R"(#include "activation_cl.h"  // ACTIVATE: the case's activation

float activate(float x) { return ACTIVATE(float, x); }
float from_bf16(ushort bits) { return as_float((uint)bits << 16); }
ushort to_bf16(float x) { return (as_uint(x) + 0x7fff + (as_uint(x) >> 16 & 1)) >> 16; }
long floor_div(long x, long y) { return x / y - (x % y != 0 && (x < 0) != (y < 0)); }
)"
                                         : R"(#include <algorithm>
#include <bit>
#include <cmath>

#include "activation_neon.h"  // activate: the case's activation

using namespace std;

inline float activate(float x) { return vgetq_lane_f32(activate(vdupq_n_f32(x)), 0); }
inline float rsqrt(float x) { return 1 / sqrt(x); }
inline float from_bf16(uint16_t bits) { return bit_cast<float>(uint32_t{bits} << 16); }
inline uint16_t to_bf16(float x) { return (bit_cast<uint32_t>(x) + 0x7fff + (bit_cast<uint32_t>(x) >> 16 & 1)) >> 16; }
inline long floor_div(long x, long y) { return x / y - (x % y != 0 && (x < 0) != (y < 0)); }
)";
  std::string text;
  for (const std::string& line : split_lines(all)) {
    // A line that ends a function defines it, and its name comes before the first parenthesis.
    const std::size_t end = line.ends_with('}') ? line.find('(') : 0;
    const std::size_t start = line.rfind(' ', end) + 1;
    if (end == 0 || code.find(line.substr(start, end + 1 - start)) != std::string_view::npos)
      text += line + "\n";
  }
  Names choices = choice_names(definition.info);
  std::ranges::transform(choices, choices.begin(), choice_constant);
  return choices.empty() ? text : fmt::format("{}\nenum {{ {} }};\n", text, join(choices, ", "));
}

PlainCode::PlainCode(const Definition& definition, std::size_t array, const std::vector<DType>& types,
                     const std::vector<bool>& wholes, Backend backend)
    : definition_(definition),
      array_(array),
      types_(types),
      wholes_(wholes),
      is_opencl_(backend == Backend::opencl) {
  const Statement& statement = definition.statement_of(array);
  for (const std::string& name : statement.index_names) indices_.push_back(fresh_name(name));
  std::string divisor;
  for (std::size_t dimension = statement.loops.size(); dimension-- > 0;) {
    const Loop& loop = statement.loops[dimension];
    const std::string extent = whole(loop.extent);
    if (free_indices(statement.value)[loop.index])
      add_line(fmt::format("const long {} = element{}{};", indices_[loop.index], divisor,
                           dimension > 0 ? " % " + extent : ""));
    divisor += " / " + extent;
  }
  const Code value = code_of(statement.value);
  is_whole_ = value.is_whole;
  store(value);
  std::ranges::stable_partition(arguments_, [](const Argument& argument) { return argument.type.empty(); });
}

std::string PlainCode::fresh_name(const std::string& wanted) {
  std::string name = to_lower(wanted);
  if (is_reserved(name)) name = "my_" + name + "_";
  for (int number = 2; !taken_.insert(name).second; ++number)
    name = fmt::format("my_{}_{}", to_lower(wanted), number);
  return name;
}

const std::string& PlainCode::variable(std::size_t position) {
  if (const auto found = variables_.find(position); found != variables_.end()) return found->second;
  const OperatorInfo& info = definition_.info;
  const std::string own = variable_name(info, position);
  const std::string& name = variables_[position] = fresh_name(own);
  const Field* field = info.axes.size() <= position ? &info.fields[position - info.axes.size()] : nullptr;
  std::string value = own;
  if (field != nullptr && field->kind == FieldKind::choice) {
    const Names choices = choice_names(info);
    value.clear();
    for (std::size_t number = 0; number < choices.size(); ++number)
      value += fmt::format("{} == {} ? {} : ", own, choices[number], number);
    value += "-1";
  }
  const char* type = is_whole_variable(info, position) ? "long" : "float";
  arguments_.push_back({fmt::format("{} {}", type, name), value, type});
  return name;
}

const std::string& PlainCode::array_name(std::size_t array) {
  const bool is_written = array == array_;
  if (array >= types_.size()) array = definition_.statement_of(array).output.value_or(array);
  if (const auto found = arrays_.find(array); found != arrays_.end()) return found->second;
  const std::string& name = arrays_[array] = fresh_name(definition_.array_name(array));
  std::string_view type = (is_written ? is_whole_ : wholes_[array]) ? "long" : "float";
  if (array < types_.size())
    type = is_opencl_ ? traits(types_[array]).opencl_name : traits(types_[array]).neon_name;
  arguments_.push_back(
      {fmt::format("{}{}{}* {}", is_opencl_ ? "global " : "", is_written ? "" : "const ", type, name),
       buffer_name(definition_, array)});
  return name;
}

void PlainCode::add_line(const std::string& line) {
  depth_ -= line.starts_with('}') ? 1 : 0;
  lines_.push_back(std::string(2 * depth_, ' ') + line);
  depth_ += line.ends_with('{') ? 1 : 0;
}

std::string PlainCode::whole(const Term& term) {
  // An index or an extent such as n / 2 comes out whole.
  if (term.operation != nullptr && term.operation->name == "/") {
    const Term floored{&operation_named("floor", 1), {}, {term}};
    return whole(floored);
  }
  const Code code = code_of(term);
  return code.is_whole ? code.text : fmt::format("(long)round({})", without_parentheses(code.text));
}

std::string PlainCode::real(const Term& term) {
  if (term.is_constant()) return float_literal(static_cast<float>(term.symbol.value));
  const Code code = code_of(term);
  return code.is_whole ? "(float)" + code.text : code.text;
}

PlainCode::Code PlainCode::code_of(const Term& term) {
  if (term.operation == nullptr) return symbol(term.symbol);
  if (term.operation == &kElement) return element(term);
  if (is_reduction(term.operation)) return reduction(term);
  return term.operation->is_lazy() ? choice(term) : step(term);
}

PlainCode::Code PlainCode::symbol(const Symbol& symbol) {
  if (symbol.kind == Symbol::Kind::index) return {indices_[symbol.index], true};
  if (symbol.kind == Symbol::Kind::variable)
    return {variable(symbol.index), is_whole_variable(definition_.info, symbol.index)};
  if (const std::optional<std::string> name = value_name(symbol.value)) return {choice_constant(*name), true};
  if (symbol.value == std::floor(symbol.value) && std::abs(symbol.value) < 0x1p53)
    return {fmt::format("{}L", static_cast<std::int64_t>(symbol.value)), true};
  return {float_literal(static_cast<float>(symbol.value))};
}

std::string PlainCode::offset(std::size_t array, const Names& indices) {
  std::string text = indices.empty() ? "0" : indices.front();
  for (std::size_t dimension = 1; dimension < indices.size(); ++dimension) {
    const Term& extent = array < types_.size() ? definition_.tensors[array].shape[dimension].tree()
                                               : definition_.statement_of(array).loops[dimension].extent;
    text = fmt::format("({} * {} + {})", text, whole(extent), indices[dimension]);
  }
  return without_parentheses(text);
}

PlainCode::Code PlainCode::element(const Term& term) {
  std::size_t array = term.operands[0].symbol.index;
  Names indices;
  for (std::size_t operand = 1; operand < term.operands.size(); ++operand)
    indices.push_back(whole(term.operands[operand]));
  const std::string name = array_name(array);
  const std::string at = offset(array, indices);
  if (array >= types_.size()) array = definition_.statement_of(array).output.value_or(array);
  const std::string plain = fmt::format("{}[{}]", name, at);
  if (array >= types_.size()) return {plain, wholes_[array]};
  if (types_[array] == DType::f16)
    return {is_opencl_ ? fmt::format("vload_half({}, {})", at, name) : "(float)" + plain};
  if (types_[array] == DType::bf16) return {fmt::format("from_bf16({})", plain)};
  return is_float(types_[array]) ? Code{plain} : Code{"(long)" + plain, true};
}

PlainCode::Code PlainCode::reduction(const Term& term) {
  const std::string name = fresh_name(term.operation == &kSum       ? "sum"
                                      : term.operation == &kMaxOver ? "largest"
                                                                    : "least");
  const std::string& index = indices_[term.operands[0].symbol.index];
  const std::string extent = whole(term.operands[1]);
  const std::size_t declaration = lines_.size();
  add_line("");
  add_line(fmt::format("for (long {0} = 0; {0} < {1}; ++{0}) {{", index, extent));
  const Code body = code_of(term.operands[2]);
  const std::string value = without_parentheses(body.text);
  const bool is_max = term.operation == &kMaxOver;
  add_line(term.operation == &kSum ? fmt::format("{} += {};", name, value)
                                   : fmt::format("{0} = {1}{2}({0}, {3});", name, body.is_whole ? "" : "f",
                                                 is_max ? "max" : "min", value));
  add_line("}");
  const std::string start =
      term.operation == &kSum
          ? "0"
          : fmt::format("{}{}", is_max ? "-" : "", body.is_whole ? "0x7fffffffffffffffL" : "INFINITY");
  lines_[declaration] += fmt::format("{} {} = {};", body.is_whole ? "long" : "float", name, start);
  return {name, body.is_whole};
}

PlainCode::Code PlainCode::choice(const Term& term) {
  const auto truth = [&](const Term& operand) {
    const std::string text = code_of(operand).text;
    return operand.is_truth() ? text : fmt::format("({} != 0)", text);
  };
  const std::string condition = truth(term.operands[0]);
  const Operation::Form form = term.operation->form;
  const auto side = [&](bool holds) -> Code {
    if (form == Operation::Form::conditional) return code_of(term.operands[holds ? 1 : 2]);
    return {holds == (form == Operation::Form::logical_or) ? (holds ? "1" : "0") : truth(term.operands[1]),
            true};
  };
  bool has_loops = false;
  for_each_term(term, [&](const Term& inner) { has_loops |= is_reduction(inner.operation); });
  if (!has_loops && form != Operation::Form::conditional)
    return {fmt::format("({} {} {})", condition, term.operation->name, truth(term.operands[1])), true};
  if (!has_loops) {
    const Code one = side(true);
    const Code other = side(false);
    return {fmt::format("({} ? {} : {})", condition, one.text, other.text), one.is_whole && other.is_whole};
  }
  const std::string name = fresh_name("chosen");
  const std::size_t declaration = lines_.size();
  bool is_whole = true;
  add_line("");
  for (const bool holds : {true, false}) {
    add_line(holds ? fmt::format("if ({}) {{", without_parentheses(condition)) : "} else {");
    const Code value = side(holds);
    add_line(fmt::format("{} = {};", name, without_parentheses(value.text)));
    is_whole &= value.is_whole;
  }
  add_line("}");
  lines_[declaration] += fmt::format("{} {} = 0;", is_whole ? "long" : "float", name);
  return {name, is_whole};
}

PlainCode::Code PlainCode::step(const Term& term) {
  const Operation& operation = *term.operation;
  const std::string_view name = operation.name;
  // A rounding that is allowed need not be made.
  if (&operation == &kToHalf || &operation == &kToBfloat) return {real(term.operands[0])};
  const bool is_quotient =
      name == "floor" && term.operands[0].operation != nullptr && term.operands[0].operation->name == "/";
  const std::vector<Term>& terms = is_quotient ? term.operands[0].operands : term.operands;
  std::vector<Code> operands;
  operands.reserve(terms.size());
  for (const Term& operand : terms) operands.push_back(code_of(operand));
  const bool in_wholes =
      operation.result != Operation::Result::real && std::ranges::all_of(operands, &Code::is_whole);
  Names texts;
  for (std::size_t position = 0; position < terms.size(); ++position) {
    const Code& operand = operands[position];
    texts.push_back(in_wholes || !operand.is_whole  ? operand.text
                    : terms[position].is_constant() ? real(terms[position])
                                                    : "(float)" + operand.text);
  }
  const std::string& x = texts.front();
  const std::string& y = texts.back();
  if (is_quotient)
    return {fmt::format(fmt::runtime(in_wholes ? "floor_div({}, {})" : "(long)floor({} / {})"), x, y), true};
  if (name == "ceil_div")
    return {fmt::format(fmt::runtime(in_wholes ? "(-floor_div(-{}, {}))" : "(long)ceil({} / {})"), x, y),
            true};
  if (name == "%" && !in_wholes) return {fmt::format("fmod({}, {})", x, y)};
  const bool is_whole = in_wholes || operation.result == Operation::Result::truth;
  if (operation.form == Operation::Form::prefix) return {fmt::format("({}{})", name, x), is_whole};
  if (operation.form != Operation::Form::call) return {fmt::format("({} {} {})", x, name, y), is_whole};
  if (operation.result == Operation::Result::whole)
    return {in_wholes ? x : fmt::format("(long){}({})", name, without_parentheses(x)), true};
  // Comparisons are ints, and OpenCL's abs is unsigned.
  for (std::string& text : texts)
    text = in_wholes ? fmt::format("(long){}", text) : without_parentheses(text);
  const char* prefix = in_wholes                                                      ? "(long)"
                       : operation.result == Operation::Result::whole_if_operands_are ? "f"
                                                                                      : "";
  return {fmt::format("{}{}({})", prefix, &operation == &kActivation ? "activate" : name, join(texts, ", ")),
          in_wholes};
}

void PlainCode::store(const Code& value) {
  const std::string name = array_name(array_);
  const std::optional<std::size_t> output = definition_.statement_of(array_).output;
  std::string text = without_parentheses(value.text);
  const DType type = output ? types_[*output] : DType::f32;
  if (type == DType::f16 && is_opencl_)
    return add_line(fmt::format("vstore_half((float)({}), element, {});", text, name));
  if (type == DType::bf16) text = fmt::format("to_bf16({})", text);
  if (!is_float(type) && !value.is_whole) text = fmt::format("round({})", text);
  add_line(fmt::format("{}[element] = {};", name, text));
}

}  // namespace fuselab
