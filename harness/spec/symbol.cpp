#include "harness/spec/symbol.h"

#include <fmt/format.h>

#include <mutex>

namespace fuselab {
namespace {

using Kind = Symbol::Kind;

constexpr double kFirstName = 0x1.234p200;
constexpr double kNameStep = 0x1p160;

struct NameTable {
  std::mutex mutex;
  Names names;
  std::map<std::string, double, std::less<>> values;
};

NameTable& name_table() {
  static NameTable table;
  return table;
}

}  // namespace

double name_value(std::string_view name) {
  NameTable& table = name_table();
  const std::scoped_lock lock(table.mutex);
  if (const auto found = table.values.find(name); found != table.values.end()) return found->second;
  const double value = kFirstName + kNameStep * static_cast<double>(table.names.size());
  table.names.emplace_back(name);
  return table.values[table.names.back()] = value;
}

std::optional<std::string> value_name(double value) {
  const double index = (value - kFirstName) / kNameStep;
  if (!(index >= 0) || index != std::floor(index)) return std::nullopt;
  NameTable& table = name_table();
  const std::scoped_lock lock(table.mutex);
  if (index >= static_cast<double>(table.names.size())) return std::nullopt;
  return table.names[static_cast<std::size_t>(index)];
}

std::string value_text(double value) { return value_name(value).value_or(fmt::format("{}", value)); }

Scope::Scope(const Operator& op)
    : symbols_{{"a", {Kind::a}},
               {"b", {Kind::b}},
               {"dtype", {Kind::dtype}},
               {"activation", {Kind::activation}},
               {"out_min", {Kind::out_min}},
               {"out_max", {Kind::out_max}},
               {"broadcast", {Kind::broadcast}},
               {"strided", {Kind::strided}},
               {"in_place", {Kind::in_place}},
               {"per_channel", {Kind::per_channel}},
               {"true", {.value = 1}},
               {"false", {.value = 0}}} {
  const OperatorInfo& info = op.info();
  if (info.has_quantized_weights)
    symbols_.insert({{"multiplier", {Kind::multiplier}}, {"shift", {Kind::shift}}});
  for (std::size_t index = 0; index < info.symbols.size(); ++index)
    symbols_[info.symbols[index]] = {Kind::operator_symbol, index};
  for (std::size_t index = 0; index < info.fields.size(); ++index) {
    const Field& field = info.fields[index];
    if (field.kind != FieldKind::pair && field.kind != FieldKind::shape)
      symbols_[field.name] = {Kind::field, index};
    for (const FieldValue& value : field.values) {
      if (const auto* name = std::get_if<std::string>(&value)) add_name(*name);
    }
  }
  const std::map<std::string, Kind> attributes{
      {"size", Kind::size},     {"rank", Kind::rank},   {"n", Kind::n},
      {"h", Kind::h},           {"w", Kind::w},         {"c", Kind::c},
      {"offset", Kind::offset}, {"scale", Kind::scale}, {"zero_point", Kind::zero_point}};
  for (std::size_t index = 0; index < info.tensors.size(); ++index) {
    const std::string& tensor = info.tensors[index].name;
    for (const auto& [name, kind] : attributes) symbols_[fmt::format("{}.{}", tensor, name)] = {kind, index};
    for (std::size_t dimension = 0; dimension < kMaxRank; ++dimension) {
      symbols_[fmt::format("{}.dim{}", tensor, dimension)] = {Kind::dim, index, dimension};
      symbols_[fmt::format("{}.stride{}", tensor, dimension)] = {Kind::stride, index, dimension};
    }
  }
  for (const DTypeTraits& type : kDTypes) add_name(std::string(type.name));
  for (const ActivationTraits& activation : kActivations) add_name(std::string(activation.name));
}

bool Scope::add_parameter(const std::string& name, std::size_t index) {
  return name != "begin" && name != "end" &&
         symbols_.try_emplace(to_lower(name), Symbol{Kind::parameter, index}).second;
}

void Scope::add_name(const std::string& name) {
  symbols_.try_emplace(to_lower(name), Symbol{.value = name_value(name)});
}

Scope Scope::with_thread_share() const {
  Scope scope = *this;
  scope.symbols_.insert({{"begin", {Kind::begin}}, {"end", {Kind::end}}});
  return scope;
}

std::optional<Symbol> Scope::find(const std::string& name) const {
  const auto found = symbols_.find(to_lower(name));
  return found == symbols_.end() ? std::nullopt : std::optional(found->second);
}

Names Scope::names() const {
  Names all;
  for (const auto& [name, symbol] : symbols_) all.push_back(name);
  return all;
}

}  // namespace fuselab
