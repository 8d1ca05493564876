// The parts of the schemas that follow from the operators are generated. To write them anew:
//   FUSELAB_WRITE_SCHEMAS=1 build/fuselab-unit-tests --gtest_filter='Schemas.*'
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "harness/spec/case_fields.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

constexpr std::size_t kSchemaWidth = 110;
// This start of a description marks a generated property.
constexpr std::string_view kFieldOf = "A field of ";

void add_once(Json& list, const std::string& name) {
  if (std::find(list.begin(), list.end(), name) == list.end()) list.push_back(name);
}

Json value_schema(FieldKind kind) {
  const auto numbers = [](int least, int fewest, int most) {
    return Json{{"type", "array"},
                {"items", {{"type", "integer"}, {"minimum", least}}},
                {"minItems", fewest},
                {"maxItems", most}};
  };
  switch (kind) {
    case FieldKind::flag:
      return {{"type", "boolean"}};
    case FieldKind::count:
      return {{"type", "integer"}, {"minimum", 1}};
    case FieldKind::real:
      return {{"type", "number"}, {"minimum", 0}};
    case FieldKind::number:
      return {{"type", "number"}};
    case FieldKind::choice:
      return {{"enum", Json::array()}};
    case FieldKind::pair:
      return {{"description", "[height, width], or one number for both"},
              {"anyOf", {value_schema(FieldKind::count), numbers(1, 2, 2)}}};
    case FieldKind::shape:
      return numbers(1, 1, kMaxRank);
    case FieldKind::padding:
      return {
          {"anyOf",
           {{{"enum", Names{"same", "valid"}}}, {{"type", "integer"}, {"minimum", 0}}, numbers(0, 4, 4)}}};
  }
  return {};
}

// A claim is a value or a list in a manifest, which may also extend or remove that of a base.
enum class FieldForm : std::uint8_t { value, value_or_list, claim };

void generate(Json& schema, const Json::json_pointer& fields, FieldForm form) {
  Json generated = Json::object();
  std::map<std::string, Names> users;
  for (const DTypeTraits& type : kDTypes) generated["dtype"]["enum"].push_back(type.name);
  for (const std::string& name : activation_names()) add_once(generated["activation_name"]["enum"], name);
  for (const Operator* op : all_operators()) {
    generated["op"]["enum"].push_back(op->info().name);
    for (const Field& field : op->info().fields) {
      users[field.name].push_back(op->info().name);
      Json& value = *generated.emplace(field.name, value_schema(field.kind)).first;
      for (const FieldValue& choice :
           field.kind == FieldKind::choice ? field.values : std::vector<FieldValue>{})
        add_once(value["enum"], std::get<std::string>(choice));
    }
  }
  const Json stated = std::exchange(schema[fields], Json::object());
  for (const auto& [name, property] : stated.items()) {
    if (property.value("description", "").starts_with(kFieldOf)) {
      schema["definitions"].erase(name);
    } else {
      schema[fields][name] = property;
    }
  }
  schema["definitions"].update(generated);
  for (const auto& [name, operators] : users) {
    const Json value{{"$ref", "#/definitions/" + name}};
    Json forms = Json::array({value});
    const bool is_claim = form == FieldForm::claim;
    const Json element = is_claim ? Json{{"anyOf", {value, {{"const", "..."}}}}} : value;
    if (form != FieldForm::value) forms.push_back({{"type", "array"}, {"minItems", 1}, {"items", element}});
    if (is_claim) forms.push_back(Json{{"type", "null"}});
    schema[fields][name] = {{"description", std::string(kFieldOf) + join(operators, ", ") + "."},
                            {"anyOf", forms}};
  }
  // An operator's file may bring any other keys, so these are the only ones just for the operators in C++.
  if (form == FieldForm::value) return;
  Json& keys = schema["definitions"]["key"]["enum"] = Json::array();
  for (const auto& [name, property] : schema[fields].items()) keys.push_back(name);
}

// Whatever fits stays on one line. `column` is where the value starts.
std::string laid_out(const Json& value, std::size_t indent, std::size_t column) {
  if (!value.is_structured()) return value.dump();
  Names parts;
  for (const auto& [key, child] : value.items()) {
    const std::string label = value.is_object() ? Json(key).dump() + ": " : "";
    parts.push_back(label + laid_out(child, indent + 2, indent + 2 + label.size()));
  }
  const std::string brackets = value.is_object() ? "{}" : "[]";
  std::string line = brackets[0] + join(parts, ", ") + brackets[1];
  if (column + line.size() < kSchemaWidth) return line;
  const std::string margin = "\n" + std::string(indent, ' ');
  return brackets[0] + margin + "  " + join(parts, "," + margin + "  ") + margin + brackets[1];
}

TEST(Schemas, FollowTheOperators) {
  const std::vector<std::tuple<std::string, const char*, FieldForm>> rows{
      {"config", "/definitions/case/properties", FieldForm::value_or_list},
      {"manifest", "/properties/supports/properties", FieldForm::claim},
      {"graph", "/properties/nodes/items/then/properties", FieldForm::value}};
  for (const auto& [name, fields, form] : rows) {
    const Path file = program_folder() / "configs/schemas" / (name + ".schema.json");
    Json schema = Json::parse(read_file(file));
    generate(schema, Json::json_pointer(fields), form);
    if (std::getenv("FUSELAB_WRITE_SCHEMAS") != nullptr) write_file(file, laid_out(schema, 0, 0) + "\n");
    EXPECT_EQ(Json::diff(Json::parse(read_file(file)), schema).dump(), "[]")
        << "To regenerate " << file << ", run this test with FUSELAB_WRITE_SCHEMAS=1.";
  }
}

}  // namespace
}  // namespace fuselab
