#include "harness/library/interface.h"

#include <fmt/ranges.h>

#include "harness/spec/macros.h"

namespace fuselab {
namespace {

// A name from an operator's file, made fit for C and C++.
std::string c_name(const std::string& name) {
  static const Names taken = split(
      "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t "
      "class "
      "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
      "decltype "
      "default delete do double dynamic_cast else enum errno explicit export extern false float for friend "
      "goto if "
      "inline int int32_t int64_t linux long mutable namespace new noexcept not not_eq nullptr operator or "
      "or_eq private protected "
      "public register reinterpret_cast requires restrict return short signed sizeof static static_assert "
      "static_cast "
      "struct switch template this thread_local throw true try typedef typeid typename typeof union unix "
      "unsigned "
      "using virtual void volatile wchar_t while xor xor_eq dtype activation in_place per_channel layer "
      "guarded pack run",
      ' ');
  return contains(taken, name) ? name + "_" : name;
}

std::string type_constant(const std::string& prefix, DType type) {
  return to_upper(fmt::format("{}_{}", prefix, traits(type).name));
}

std::string listed(const std::string& member, const Shape& values) {
  return values.empty() ? "" : fmt::format(".{} = {{{}}}", member, fmt::join(values, ", "));
}

std::string use_of(Role role) {
  return role == Role::input          ? "Use::input"
         : role == Role::coefficients ? "Use::constant"
         : role == Role::derived      ? "Use::derived"
                                      : "Use::output";
}

}  // namespace

OperatorInterface::OperatorInterface(const Operator& op, const std::string& prefix)
    : op_(op), prefix_(prefix), stem_(prefix + "_" + op.info().name) {
  const OperatorInfo& info = op.info();
  members_.push_back({"int32_t dtype; /* 0 is f32 */", "",
                      [prefix](const Case& c) { return ".dtype = " + type_constant(prefix, c.dtype); }});
  if (!info.is_formula()) {
    members_.push_back({"int64_t shape[6]; /* slowest first, and then zeros */",
                        R"(request.add_shape("shape", params.shape);)",
                        [](const Case& c) { return listed("shape", c.shape); }});
  }
  for (std::size_t axis = 0; axis < info.axes.size(); ++axis) {
    const std::string name = c_name(info.axes[axis]);
    members_.push_back({fmt::format("int64_t {};", name),
                        fmt::format(R"(request.add_extent("{0}", params.{0});)", name),
                        [=](const Case& c) { return fmt::format(".{} = {}", name, c.shape[axis]); }});
  }
  for (const Field& field : info.fields) add_field(field);
  if (info.takes_activation) {
    members_.push_back(
        {prefix + "_activation activation;", "request.add(params.activation);", [prefix](const Case& c) {
           return fmt::format(".activation = {{{}, {}, {}}}",
                              to_upper(fmt::format("{}_{}", prefix, traits(c.activation.type).name)),
                              float_literal(c.activation.a), float_literal(c.activation.b));
         }});
  }
  if (info.can_be_in_place)
    members_.push_back(
        {"bool in_place;", "", [](const Case& c) { return fmt::format(".in_place = {}", c.in_place); }});
  if (info.has_quantized_weights)
    members_.push_back({"bool per_channel;", "",
                        [](const Case& c) { return fmt::format(".per_channel = {}", c.per_channel); }});
}

void OperatorInterface::add_field(const Field& field) {
  const std::string name = c_name(field.name);
  const auto add = [&](const std::string& declaration, const std::string& call, const auto& initializer) {
    members_.push_back({fmt::format(fmt::runtime(declaration), name),
                        fmt::format(fmt::runtime("request." + call + ";"), name),
                        [&field, initializer](const Case& c) -> std::string {
                          return initializer(c.fields.at(field.name));
                        }});
  };
  const auto as_number = [name](const FieldValue& value) {
    return fmt::format(".{} = {:#}", name, field_number(value));
  };
  const auto as_count = [name](const FieldValue& value) {
    return fmt::format(".{} = {}", name, std::get<std::int64_t>(value));
  };
  const auto as_list = [name](const FieldValue& value) { return listed(name, std::get<Shape>(value)); };
  switch (field.kind) {
    case FieldKind::flag:
      return add("bool {};", "add(params.{})", [name](const FieldValue& value) {
        return fmt::format(".{} = {}", name, std::get<bool>(value));
      });
    case FieldKind::count:
      if (is_extent(field)) return add("int64_t {};", R"(add_extent("{0}", params.{0}))", as_count);
      if (!field.default_value) return add("int64_t {};", "add(params.{})", as_count);
      return add(
          fmt::format("int64_t {{}}; /* 0 is {} */", field_number(*field.default_value)),
          fmt::format("add(params.{{0}} != 0 ? params.{{0}} : {})", field_number(*field.default_value)),
          as_count);
    case FieldKind::pair:
      // The only default of a pair is 1x1.
      return field.default_value ? add("int64_t {}[2]; /* zeros are ones */",
                                       "add(params.{}, std::array<std::int64_t, 2>{{1, 1}})", as_list)
                                 : add("int64_t {}[2];", "add(params.{})", as_list);
    case FieldKind::shape:
      // The others can only repeat what follows from the shape.
      if (is_extent(field))
        add("int64_t {}[6]; /* zeros are `shape` */", R"(add_shape("{0}", params.{0}))", as_list);
      return;
    case FieldKind::padding:
      return add("int32_t {};\n  int64_t pads[4];", "add(params.{});\n  request.add(params.pads)",
                 [name, prefix = prefix_](const FieldValue& value) {
                   const auto* pads = std::get_if<Shape>(&value);
                   return pads != nullptr
                              ? listed("pads", *pads)
                              : fmt::format(".{} = {}", name,
                                            to_upper(prefix + "_" + std::get<std::string>(value)));
                 });
    case FieldKind::choice: {
      Names constants;
      for (const FieldValue& value : field.values) {
        if (const std::string own = constant(field, std::get<std::string>(value)); !contains(constants, own))
          constants.push_back(own);
      }
      enums_.push_back(fmt::format("enum {{\n  {}\n}};\n", join(constants, ",\n  ")));
      return add("int32_t {};", "add(params.{})",
                 [name, stem = constant(field, "")](const FieldValue& value) {
                   return fmt::format(".{} = {}{}", name, stem, to_upper(std::get<std::string>(value)));
                 });
    }
    default:
      return add(field.default_value
                     ? fmt::format("double {{}}; /* usually {} */", field_number(*field.default_value))
                     : "double {};",
                 "add_number(params.{})", as_number);
  }
}

std::string OperatorInterface::constant(const Field& field, const std::string& choice) const {
  return to_upper(fmt::format("{}_{}_{}", stem_, field.name, choice));
}

std::string OperatorInterface::tensor_member(std::size_t tensor) const {
  const std::string& name = op_.info().tensors[tensor].name;
  return op_.find_field(name) != nullptr || contains(op_.info().axes, name) ? name + "_tensor" : c_name(name);
}

std::vector<std::size_t> OperatorInterface::tensors_of(bool constants) const {
  std::vector<std::size_t> all;
  for (std::size_t tensor = 0; tensor < op_.info().tensors.size(); ++tensor) {
    const Role role = op_.info().tensors[tensor].role;
    if (role != Role::derived && (role == Role::coefficients) == constants) all.push_back(tensor);
  }
  return all;
}

// Of lookup, create, run, and pack if there are constants.
Names OperatorInterface::signatures() const {
  Names all{
      fmt::format(
          "{0}_status {1}_lookup(const {0}_context* context, const {1}_params* params, {0}_choice* choice)",
          prefix_, stem_),
      fmt::format(
          "{0}_status {1}_create(const {0}_context* context, const {1}_params* params, {0}_layer** layer)",
          prefix_, stem_)};
  for (const bool constants : {false, true}) {
    Names tensors;
    for (const std::size_t tensor : tensors_of(constants))
      tensors.push_back((tensor < op_.input_count() ? "const void* " : "void* ") + tensor_member(tensor));
    if (!tensors.empty())
      all.push_back(fmt::format("{0}_status {1}_{2}({0}_layer* layer, {3})", prefix_, stem_,
                                constants ? "pack" : "run", join(tensors, ", ")));
  }
  return all;
}

std::string OperatorInterface::declarations() const {
  std::string text = fmt::format("{}typedef struct {}_params {{\n", join(enums_, ""), stem_);
  for (const Member& member : members_) text += "  " + member.declaration + "\n";
  for (std::size_t tensor = 0; tensor < op_.info().tensors.size(); ++tensor) {
    if (op_.info().tensors[tensor].role != Role::derived)
      text += fmt::format("  {}_tensor {};\n", prefix_, tensor_member(tensor));
  }
  return text + fmt::format("}} {}_params;\n\n{};\n", stem_, join(signatures(), ";\n"));
}

std::string OperatorInterface::request_code() const {
  const OperatorInfo& info = op_.info();
  Names names;
  Names stated;
  for (const TensorName& tensor : info.tensors) {
    stated.push_back(tensor.role == Role::derived ? "{}" : "params." + tensor_member(names.size()));
    names.push_back(fmt::format("{{\"{}\", {}}}", tensor.name, use_of(tensor.role)));
  }
  std::string text = fmt::format(
      "inline const OperatorNames& names_of_{0}() {{\n  static const OperatorNames names{{\"{0}\", "
      "{{{1}}}}};\n  return names;\n}}\n\n"
      "inline Request request_of(const {2}_params& params) {{\n  Request request(names_of_{0}(), "
      "params.dtype);\n",
      info.name, join(names, ", "), stem_);
  for (const Member& member : members_) text += member.addition.empty() ? "" : "  " + member.addition + "\n";
  return text + fmt::format("  request.add_forms({}, {}, {{{}}});\n  return request;\n}}\n",
                            info.can_be_in_place ? "params.in_place" : "false",
                            info.has_quantized_weights ? "params.per_channel" : "false", join(stated, ", "));
}

std::string OperatorInterface::definitions() const {
  Names calls{R"(look_up(context, request_of(required(params, "params")), choice))",
              R"(create(context, request_of(required(params, "params")), layer))"};
  for (const bool constants : {false, true}) {
    Names tensors;
    for (const std::size_t tensor : tensors_of(constants)) tensors.push_back(tensor_member(tensor));
    calls.push_back(fmt::format("{}(layer, names_of_{}(), {{{}}})", constants ? "pack" : "run",
                                op_.info().name, join(tensors, ", ")));
  }
  std::string text;
  auto call = calls.begin();
  for (const std::string& signature : signatures())
    text += fmt::format("extern \"C\" {} {{\n  return guarded([&] {{ {}; }});\n}}\n\n", signature, *call++);
  return text;
}

std::string OperatorInterface::tensor_initializer(const VariantFormulas& formulas, std::size_t tensor,
                                                  bool with_quantization) const {
  const Case& c = formulas.binding().resolved().c;
  const TensorName& name = op_.info().tensors[tensor];
  Names parts;
  if (c.dtypes.contains(name.name))
    parts.push_back(".dtype = " + type_constant(prefix_, c.dtype_of(name.name)));
  if (const auto found = c.quantization.find(name.name); with_quantization && found != c.quantization.end()) {
    parts.push_back(fmt::format(".scale = {}, .zero_point = {}", float_literal(found->second.scale()),
                                found->second.zero_point));
    Names scales;
    std::ranges::transform(found->second.scales, std::back_inserter(scales), float_literal);
    if (c.per_channel && name.name == "weights")
      parts.push_back(fmt::format(".scales = [] {{ static const float all[]{{{}}}; return &all[0]; }}()",
                                  join(scales, ", ")));
  }
  const auto spacing = [&](std::size_t which) {
    return formulas.own_value({{Symbol::Kind::offset, tensor, which}, {}});
  };
  if (c.strided && name.role != Role::derived)
    parts.push_back(fmt::format(".offset = {:.0f}, .gap = {:.0f}", spacing(0), spacing(1)));
  return parts.empty() ? "" : fmt::format(".{} = {{{}}}", tensor_member(tensor), join(parts, ", "));
}

std::string OperatorInterface::parameters(const VariantFormulas& formulas, bool with_quantization) const {
  Names parts;
  for (const Member& member : members_) parts.push_back(member.initializer(formulas.binding().resolved().c));
  for (std::size_t tensor = 0; tensor < op_.info().tensors.size(); ++tensor)
    parts.push_back(tensor_initializer(formulas, tensor, with_quantization));
  std::erase(parts, "");
  return fmt::format("{}_params{{{}}}", stem_, join(parts, ", "));
}

std::string OperatorInterface::example_calls(const VariantFormulas& formulas) const {
  Names tensors;
  std::array<std::string, 2> arguments;
  for (const TensorName& tensor : op_.info().tensors) {
    if (tensor.role == Role::derived) continue;
    arguments.at(tensor.role == Role::coefficients ? 0 : 1) += fmt::format(", tensors[{}]", tensors.size());
    tensors.push_back(fmt::format("{{\"{}\", {}}}", tensor.name, use_of(tensor.role)));
  }
  const auto on_tensors = [&](const char* function, const std::string& list) {
    return list.empty()
               ? "nullptr"
               : fmt::format("[]({}_layer* layer, void* const* tensors) {{ return {}_{}(layer{}); }}",
                             prefix_, stem_, function, list);
  };
  const auto on_parameters = [&](const char* function, const char* result) {
    return fmt::format(
        "[](const {0}_context* context, {0}_{1} result) {{\n       static const auto params = {2};\n"
        "       return {3}_{4}(context, &params, result);\n     }}",
        prefix_, result, parameters(formulas, true), stem_, function);
  };
  return join(
      {"{" + join(tensors, ", ") + "}", on_parameters("lookup", "choice*"),
       on_parameters("create", "layer**"), on_tensors("pack", arguments[0]), on_tensors("run", arguments[1])},
      ",\n     ");
}

std::string public_header(const std::string& prefix, const Names& declarations) {
  constexpr std::string_view kHeader = R"(/* Tuned kernels, written by `fuselab table`.

   For each operator, `lookup` says which variant serves the parameters, and `create` builds it as a layer.
   `pack` gives the layer its constants, and `run` launches it. A tensor that the parameters leave out is null. */
#ifndef {0}_H
#define {0}_H

#include "{1}_api.h"

#ifdef __cplusplus
extern "C" {{
#endif

enum {{
  {2}
}};
enum {{
  {3}
}};

{4}
#ifdef __cplusplus
}}
#endif

#endif
)";
  const auto constants = [&](const auto& rows) {
    Names names;
    for (const auto& row : rows) names.push_back(to_upper(fmt::format("{}_{}", prefix, row.name)));
    return names;
  };
  Names types = constants(kDTypes);
  types.front() += " = 1";
  return fmt::format(kHeader, to_upper(prefix), prefix, join(types, ",\n  "),
                     join(constants(kActivations), ",\n  "), join(declarations, "\n"));
}

}  // namespace fuselab
