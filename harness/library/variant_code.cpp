#include "harness/library/variant_code.h"

#include <fmt/ranges.h>

#include "harness/library/kernel_files.h"
#include "harness/spec/launch_plan.h"
#include "harness/spec/shape_condition.h"
#include "harness/tune/header.h"

namespace fuselab {
namespace {

// Over the Values `v`.
std::string code_of(const ShapeFormula& formula) {
  return formula.term.print_c([](const Symbol& symbol) -> std::string {
    using enum Symbol::Kind;
    static const std::map<Symbol::Kind, const char*> spellings{
        {variable, "v[{}]"},
        {index, "v.element"},
        {begin, "v.begin"},
        {end, "v.end"},
        {out_min, "v.out_min"},
        {out_max, "v.out_max"},
        {multiplier, "v.multiplier"},
        {shift, "v.shift"},
        {scale, "v.scale({})"},
        {vector_bytes, "v.vector_bytes"},
        {zero_point, "double(v.tensor({}).zero_point)"}};
    if (symbol.kind == offset)
      return fmt::format("double(v.tensor({}).{})", symbol.index, symbol.dimension == 0 ? "offset" : "gap");
    return fmt::format(fmt::runtime(spellings.at(symbol.kind)), symbol.index);
  });
}

std::string predicate_code(const Conditions& conditions) {
  Names terms;
  for (const auto& [text, truth] : conditions.terms()) terms.push_back(code_of(truth) + " != 0");
  return fmt::format("[]([[maybe_unused]] const Values& v) {{\n      return {};\n    }}",
                     terms.empty() ? "true" : join(terms, " &&\n             "));
}

std::string c_type(const ScalarType& type) {
  if (type.name == "half") return "std::uint16_t";
  if (!type.is_integer() || type.name == "size_t") return std::string(type.name);
  return fmt::format("std::{}int{}_t", type.lowest < 0 ? "" : "u", 8 * type.bytes);
}

}  // namespace

VariantCode::VariantCode(const VariantFormulas& formulas, const Term& checked)
    : formulas_(formulas), valid_(launch_conditions(formulas)), macros_(macros_for(formulas.binding())) {
  require_checked(checked);
  sort_macros();
}

void VariantCode::require_checked(const Term& checked) {
  const std::size_t extents = formulas_.of_case().extents.size();
  // The other conditions test the quantization itself.
  const auto formula_of = [&](const Term& term) {
    return ShapeFormula::of(term, [&](const Symbol& name) {
      return name.index < extents ? ShapeFormula(name, {1, kMostElements}) : 0;
    });
  };
  // Term by term, since most are there already.
  const std::function<void(const Term&)> require = [&](const Term& term) {
    if (term.operation == nullptr || term.operation->name != "&&")
      return valid_.require(formula_of(term).holds());
    std::ranges::for_each(term.operands, require);
  };
  if (formulas_.own_value(formula_of(checked).holds()) == 1) return require(checked);
  for (std::size_t axis = 0; axis < extents; ++axis)
    require_same({{Symbol::Kind::variable, axis}, {1, kMostElements}});
}

void VariantCode::require_same(const ShapeFormula& value) {
  if (!value.term.is_constant()) valid_.require({"==", {value, formulas_.own_value(value)}});
}

// Only a kernel that is built at run time, from files that no macro picks, can get other values than the
// case's.
void VariantCode::sort_macros() {
  const Manifest& kernel = formulas_.binding().kernel();
  std::set<std::string> decided;
  for (const Define& define : kernel.defines) {
    if (decided.contains(define.name)) continue;
    require_same(formulas_(define.condition).truth());
    if (!applies(define.condition)) continue;
    decided.insert(define.name);
    const auto* expression = std::get_if<Expression>(&define.value);
    const ShapeFormula value = expression != nullptr ? formulas_(*expression) : 0;
    if (value.term.is_constant() || !is_opencl() || !kernel.source.self_contained ||
        value_name(formulas_.own_value(value))) {
      require_same(value);
    } else {
      macros_.erase(define.name);
      open_macros_.emplace(define.name, value);
    }
  }
}

std::string VariantCode::number(const Expression& expression) const { return code_of(formulas_(expression)); }

std::string VariantCode::numbers(const std::vector<Expression>& expressions) const {
  Names all;
  for (const Expression& expression : expressions) all.push_back(number(expression));
  return join(all, ", ");
}

std::string VariantCode::tensor_code(std::size_t tensor) const {
  const Formulas& shape = formulas_.of_case().shapes[tensor];
  if (shape.empty()) return "{}";
  Names extents;
  std::ranges::transform(shape, std::back_inserter(extents), code_of);
  const Manifest& kernel = formulas_.binding().kernel();
  std::optional<Expression> fill;
  if (kernel.padding.contains(tensor)) fill = kernel.padding.at(tensor).fill;
  if (kernel.layouts.contains(tensor)) fill = kernel.layouts.at(tensor).fill;
  return fmt::format("{{{{{}}}, {}, {},\n           []([[maybe_unused]] const Values& v) {{ return {}; }}}}",
                     join(extents, ", "), code_of(formulas_.memory(tensor).bytes),
                     number(fill.value_or(Expression())), code_of(formulas_.place(tensor)));
}

// -1 for null.
int VariantCode::memory_of(const ArgumentSpec& spec) const {
  const std::vector<TensorSpec>& tensors = formulas_.binding().resolved().tensors;
  return spec.memory && (*spec.memory >= tensors.size() || tensors[*spec.memory].present())
             ? static_cast<int>(*spec.memory)
             : -1;
}

// The compiler lays structs out, by the rules that plan_launch follows.
std::pair<std::string, std::string> VariantCode::value_code(const ArgumentSpec& spec, bool is_member) const {
  if (spec.kind == ArgumentKind::pointer)
    return {"void*",
            memory_of(spec) < 0 ? "static_cast<void*>(nullptr)" : fmt::format("memory[{}]", memory_of(spec))};
  Names values;
  if (spec.kind == ArgumentKind::structure) {
    std::string members;
    for (const ArgumentSpec& member : spec.members) {
      if (!applies(member.condition)) continue;
      const auto [type, value] = value_code(member, true);
      members += fmt::format(" {} m{};", type, values.size());
      values.push_back(value);
    }
    return {fmt::format("struct {{{} }}", members), "{" + join(values, ", ") + "}"};
  }
  const std::string type = c_type(*spec.type);
  for (const Expression& value : spec.values) {
    values.push_back(spec.type->name == "half" ? fmt::format("double_to_half({})", number(value))
                                               : fmt::format("static_cast<{}>({})", type, number(value)));
  }
  if (spec.kind != ArgumentKind::vector && !is_member) return {type, values.front()};
  return {fmt::format("{}<{}, {}>",
                      spec.kind != ArgumentKind::vector ? "std::array"
                      : is_opencl()                     ? "Vector"
                                                        : "NeonVector",
                      type, values.size()),
          "{" + join(values, ", ") + "}"};
}

std::string VariantCode::opencl_argument(const ArgumentSpec& spec) const {
  if (spec.kind == ArgumentKind::pointer) return fmt::format("{{.memory = {}}}", memory_of(spec));
  if (spec.kind == ArgumentKind::local)
    return fmt::format("{{.kind = ArgumentKind::local, .width = {}}}", number(spec.values[0]));
  if (spec.kind != ArgumentKind::image) {
    const auto [type, value] = value_code(spec, false);
    return value.starts_with('{')
               ? fmt::format("by_value([&] {{ {} value{}; return value; }}())", type, value)
               : fmt::format("by_value({})", value);
  }
  const ResolvedCase& resolved = formulas_.binding().resolved();
  const DType dtype =
      spec.memory.value() < resolved.tensors.size() ? resolved.tensors[*spec.memory].dtype : resolved.c.dtype;
  const auto [type, lanes] =
      find_scalar_type(spec.pixel.empty() ? fmt::format("{}4", traits(dtype).opencl_name) : spec.pixel);
  return fmt::format(R"({{ArgumentKind::image, {}, "", {}, {}, "{}", {}}})", memory_of(spec),
                     number(spec.values[0]), spec.pixel.empty() ? number(spec.values[1]) : "0", type->name,
                     lanes);
}

std::string VariantCode::call_code(const CallSpec& call, const std::string& build) const {
  std::set<int> memory;
  const std::function<void(const ArgumentSpec&)> note = [&](const ArgumentSpec& spec) {
    if (spec.condition.mentions(&Symbol::is_share))
      throw NotPortable("its threads get different lists of arguments");
    if (!applies(spec.condition)) return;
    if (memory_of(spec) >= 0) memory.insert(memory_of(spec));
    std::ranges::for_each(spec.members, note);
  };
  std::ranges::for_each(call.arguments, note);
  Names arguments;
  std::string variables;
  for (const ArgumentSpec& spec : call.arguments) {
    if (!applies(spec.condition)) continue;
    if (is_opencl()) {
      arguments.push_back(opencl_argument(spec));
      continue;
    }
    const auto [type, value] = value_code(spec, false);
    if (spec.kind == ArgumentKind::structure) {
      variables += fmt::format("alignas(256) {} value{}{};\n           ", type, arguments.size(), value);
      arguments.push_back(fmt::format("static_cast<void*>(&value{})", arguments.size()));
    } else if (spec.kind == ArgumentKind::vector || spec.kind == ArgumentKind::integer) {
      arguments.push_back(
          fmt::format("in_register({}{})", spec.kind == ArgumentKind::vector ? type : "", value));
    } else {
      arguments.push_back(type == "std::uint16_t" ? "in_float_register(" + value + ")" : value);
    }
  }
  const std::string entry = entry_name(formulas_.binding(), call.entry);
  const std::string start = fmt::format("{{.memory = {{{}}},\n         ", fmt::join(memory, ", "));
  if (is_opencl()) {
    return start + fmt::format(
                       ".entry = \"{}\",\n         .arguments = {{{}}},\n         .global = {{{}}},\n        "
                       " .local = {{{}}}}}",
                       entry, join(arguments, ",\n                       "), numbers(call.global),
                       numbers(call.local));
  }
  arguments.insert(arguments.begin(), build + "_" + entry);
  return start + fmt::format(
                     ".work = {},\n         .threads = {},\n"
                     "         .call = []([[maybe_unused]] const Values& v, [[maybe_unused]] void* const* "
                     "memory) {{\n"
                     "           {}invoke({});\n         }}}}",
                     number(call.work.value_or(Expression(1))), number(call.threads), variables,
                     join(arguments, ",\n                  "));
}

std::string VariantCode::text(const std::string& build, const std::string& parameters) const {
  const Manifest& kernel = formulas_.binding().kernel();
  const CaseFormulas& c = formulas_.of_case();
  Conditions defined = c.defined;
  Shape dtypes;
  Names tensors;
  for (const TensorSpec& spec : c.resolved.tensors) {
    defined.require({"<=", {product_of(c.shapes[tensors.size()]), kMostElements}});
    dtypes.push_back(spec.present() ? static_cast<int>(spec.dtype) + 1 : 0);
    tensors.push_back(tensor_code(tensors.size()));
  }
  Names statements{fmt::format("plan.tensors = {{\n          {}}}", join(tensors, ",\n          "))};
  for (const auto& [name, size] : kernel.buffers)
    statements.push_back(fmt::format("plan.scratch.push_back({})", number(size)));
  if (is_opencl()) {
    statements.insert(statements.end(),
                      {"plan.source = " + build, "plan.options = " + c_literal(opencl_options(kernel)),
                       "plan.macros = " + c_literal(opencl_macro_text(macros_))});
  }
  for (const auto& [name, value] : open_macros_)
    statements.push_back(fmt::format("plan.define({}, {})", c_literal(name), code_of(value)));
  for (const auto* calls : {&kernel.prepare, &kernel.steps}) {
    for (const CallSpec& call : *calls) {
      if (applies(call.condition))
        statements.push_back(fmt::format("plan.{}.push_back(\n        {})",
                                         calls == &kernel.steps ? "steps" : "prepare",
                                         call_code(call, build)));
    }
  }
  return fmt::format(
      "{{\n    {},\n    {{{}}},\n    VectorMode({}),\n    {},\n    {},\n"
      "    []([[maybe_unused]] const Values& v) {{\n      Plan plan;\n      {};\n      return plan;\n    "
      "}}}}",
      c_literal(parameters), fmt::join(dtypes, ", "), static_cast<int>(kernel.vector_mode),
      predicate_code(defined), predicate_code(valid_), join(statements, ";\n      "));
}

}  // namespace fuselab
