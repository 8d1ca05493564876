#include "harness/spec/case_json.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace fuselab {
namespace {

Json activation_json(const Activation& activation) {
  const ActivationTraits& info = traits(activation.type);
  if (info.a == Constant::unused) return info.name;
  Json object{{"type", info.name}, {"a", single_json(activation.a)}};
  if (info.b != Constant::unused) object["b"] = single_json(activation.b);
  return object;
}

Json quantization_json(const Quantization& quantization, bool per_channel) {
  Json scales = Json::array();
  for (const float scale : quantization.scales) scales.push_back(single_json(scale));
  return {{per_channel ? "scales" : "scale", per_channel ? scales : scales[0]},
          {"zero_point", quantization.zero_point}};
}

}  // namespace

Json single_json(float value) { return Json::parse(fmt::format("{}", value)); }

double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

Json case_json(const Case& c) {
  Json object{{"op", c.op->info().name}};
  const auto add_fields = [&](bool leading) {
    for (const Field& field : c.op->info().fields) {
      const FieldValue& value = c.fields.at(field.name);
      if (field.names_the_operation != leading || (field.opt_in && value == field.default_value) ||
          (field.kind == FieldKind::shape && std::get<Shape>(value).empty()))
        continue;
      object[field.name] = std::visit([](const auto& held) { return Json(held); }, value);
    }
  };
  add_fields(true);
  object["dtype"] = traits(c.dtype).name;
  for (const auto& [name, type] : c.dtypes) object["dtypes"][name] = traits(type).name;
  const Names& axes = c.op->info().axes;
  if (axes.empty()) object["shape"] = c.shape;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) object[axes[axis]] = c.shape[axis];
  add_fields(false);
  if (c.op->info().takes_activation) object["activation"] = activation_json(c.activation);
  if (c.in_place) object["in_place"] = true;
  if (c.strided && c.spacing.empty()) object["strided"] = true;
  for (const auto& [name, spacing] : c.spacing)
    object["strided"][name] = {{"offset", spacing.offset}, {"gap", spacing.gap}};
  if (c.per_channel) object["per_channel"] = true;
  for (const auto& [name, quantization] : c.quantization)
    object["quantization"][name] = quantization_json(quantization, c.per_channel && name == "weights");
  if (c.range) object["range"] = {c.range->low, c.range->high};
  if (c.tolerance) object["tolerance"] = {{"abs", c.tolerance->abs}, {"rel", c.tolerance->rel}};
  for (const auto& [name, file] : c.inputs) object["inputs"][name] = file.path;
  return object;
}

std::string json_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string plain_text(const Json& value) {
  return value.is_string() ? value.get<std::string>() : json_text(value);
}

std::string case_text(const Case& c) { return json_text(case_json(c)); }

std::string valid_utf8(const std::string& text) { return Json::parse(json_text(text)).get<std::string>(); }

std::string document_text(const Json& document) {
  Names members;
  for (const auto& [key, value] : document.items()) {
    Names lines;
    for (const Json& element : value.is_array() ? value : Json::array()) lines.push_back(json_text(element));
    members.push_back(
        fmt::format("  {}: {}", json_text(key),
                    lines.empty() ? json_text(value) : "[\n    " + join(lines, ",\n    ") + "\n  ]"));
  }
  return "{\n" + join(members, ",\n") + "\n}\n";
}

}  // namespace fuselab
