#include "harness/spec/ids.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace fuselab {
namespace {

std::string short_hash(const std::string& text) { return hash_text(text).substr(0, 16); }

template <typename Map, typename Describe>
void add_hashed(Names& parts, std::string_view key, const Map& entries, const Describe& describe) {
  if (entries.empty()) return;
  std::string text;
  for (const auto& [name, entry] : entries) text += fmt::format("{}:{};", name, describe(entry));
  parts.push_back(fmt::format("{}={}", key, short_hash(text)));
}

Names options_of(const Case& c) {
  Names parts;
  for (const auto& [name, type] : c.dtypes) parts.push_back(fmt::format("{}={}", name, traits(type).name));
  for (const Field& field : c.op->info().fields) {
    const FieldValue& value = c.fields.at(field.name);
    if (!field.names_the_operation && value != field.default_value)
      parts.push_back(field.name + "=" + field_text(field, value));
  }
  if (c.in_place) parts.emplace_back("in_place");
  if (c.strided && c.spacing.empty()) parts.emplace_back("strided");
  add_hashed(parts, "strided", c.spacing,
             [](const Spacing& spacing) { return fmt::format("{},{}", spacing.offset, spacing.gap); });
  if (c.per_channel) parts.emplace_back("per_channel");
  add_hashed(parts, "quantization", c.quantization, [](const Quantization& entry) {
    return fmt::format("{},{}", fmt::join(entry.scales, " "), entry.zero_point);
  });
  if (c.range) parts.push_back(fmt::format("range={}:{}", c.range->low, c.range->high));
  if (c.tolerance) parts.push_back(fmt::format("tolerance={}:{}", c.tolerance->abs, c.tolerance->rel));
  add_hashed(parts, "inputs", c.inputs, [](const InputFile& file) { return file.content_hash; });
  return parts;
}

}  // namespace

std::string activation_text(const Activation& activation) {
  const ActivationTraits& info = traits(activation.type);
  const bool defaults = info.a != Constant::required &&
                        (info.a == Constant::unused || activation.a == info.default_a) &&
                        (info.b == Constant::unused || activation.b == info.default_b);
  if (defaults) return std::string(info.name);
  if (info.b == Constant::unused) return fmt::format("{}({})", info.name, activation.a);
  return fmt::format("{}({},{})", info.name, activation.a, activation.b);
}

std::string field_text(const Field& field, const FieldValue& value) {
  return std::visit(
      [&]<typename Value>(const Value& held) {
        if constexpr (std::is_same_v<Value, Shape>) {
          return fmt::format("{}", fmt::join(held, field.kind == FieldKind::padding ? ":" : "x"));
        } else {
          return fmt::format("{}", held);
        }
      },
      value);
}

std::string case_id(const Case& c) {
  Names parts{c.op->info().name};
  for (const Field& field : c.op->info().fields) {
    if (field.names_the_operation) parts.push_back(field_text(field, c.fields.at(field.name)));
  }
  parts.emplace_back(traits(c.dtype).name);
  parts.push_back(shape_text(c.shape));
  if (const Names options = options_of(c); !options.empty()) parts.push_back(join(options, ","));
  if (c.activation.type != ActivationType::identity) parts.push_back(activation_text(c.activation));
  return join(parts, "/");
}

Shape shape_in_id(const std::string& case_id) {
  for (const std::string& part : split(case_id, '/')) {
    if (part.empty() || part.find_first_not_of("0123456789x") != std::string::npos || part.front() == 'x')
      continue;
    Shape shape;
    for (const std::string& extent : split(part, 'x'))
      shape.push_back(std::strtoll(extent.c_str(), nullptr, 10));
    return std::ranges::min(shape) > 0 ? shape : Shape{};
  }
  return {};
}

std::string variant_id(const Variant& variant) {
  std::string id;
  for (const char character : variant.kernel->name) {
    // These would let a name pass for other parts of an id.
    const bool escaped = character == '/' || character == '%' || character == '=' ||
                         std::iscntrl(static_cast<unsigned char>(character)) != 0;
    id += escaped ? fmt::format("%{:02X}", int{character}) : std::string(1, character);
  }
  for (std::size_t index = 0; index < variant.values.size(); ++index) {
    id += fmt::format("{}{}={}", index == 0 ? '/' : ',', variant.kernel->parameters[index].name,
                      value_text(variant.values[index]));
  }
  return id;
}

}  // namespace fuselab
