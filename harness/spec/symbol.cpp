#include "harness/spec/symbol.h"

#include <fmt/format.h>

#include <mutex>

namespace fuselab {
namespace {

using Kind = Symbol::Kind;

constexpr double kFirstName = 0x1p200;

struct NameTable {
  std::mutex mutex;
  std::map<double, std::string> names{{name_number("explicit"), "explicit"}};
};

NameTable& name_table() {
  static NameTable table;
  return table;
}

}  // namespace

double name_number(std::string_view name) {
  return kFirstName * (1 + static_cast<double>(hash_number(name, 0) >> 12U) * 0x1p-52);
}

double name_value(std::string_view name) {
  const std::scoped_lock lock(name_table().mutex);
  return name_table().names.try_emplace(name_number(name), name).first->first;
}

std::optional<std::string> value_name(double value) {
  if (!(value >= kFirstName)) return std::nullopt;
  const std::scoped_lock lock(name_table().mutex);
  const auto found = name_table().names.find(value);
  return found == name_table().names.end() ? std::nullopt : std::optional(found->second);
}

std::string value_text(double value) { return value_name(value).value_or(fmt::format("{}", value)); }

double field_number(const FieldValue& value) {
  return std::visit(
      []<typename Value>(const Value& held) {
        if constexpr (std::is_same_v<Value, Shape>) {
          return name_number("explicit");
        } else if constexpr (std::is_same_v<Value, std::string>) {
          return name_number(held);
        } else {
          return static_cast<double>(held);
        }
      },
      value);
}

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
  const std::map<std::string, Kind> attributes{{"size", Kind::size},
                                               {"rank", Kind::rank},
                                               {"n", Kind::n},
                                               {"h", Kind::h},
                                               {"w", Kind::w},
                                               {"c", Kind::c},
                                               {"offset", Kind::offset},
                                               {"scale", Kind::scale},
                                               {"zero_point", Kind::zero_point},
                                               {"dtype", Kind::tensor_dtype}};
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

Scope::Scope(const Names& variables) {
  for (const std::string& name : variables)
    symbols_.emplace(to_lower(name), Symbol{Kind::variable, symbols_.size()});
}

bool Scope::is_free(const std::string& name) const {
  return !contains({"begin", "end"}, to_lower(name)) && !find(name) && find_let(name) == nullptr;
}

// Manifests were free to use these names before they meant anything, so a manifest's own meaning wins.
void Scope::give_up(const std::string& name) {
  static const Names late{"bf16", "s8", "gelu_tanh", "hard_sigmoid", "groups", "has_residual", "has_slopes"};
  if (const std::optional<Symbol> known = find(name);
      known && known->kind != Kind::parameter &&
      (contains(late, to_lower(name)) || known->kind == Kind::vector_bytes))
    symbols_.erase(to_lower(name));
}

bool Scope::add_parameter(const std::string& name, std::size_t index) {
  give_up(name);
  return is_free(name) && symbols_.emplace(to_lower(name), Symbol{Kind::parameter, index}).second;
}

bool Scope::add_let(const std::string& name, const JsonNode& definition) {
  give_up(name);
  return is_free(name) && lets_.emplace(to_lower(name), definition).second;
}

void Scope::add_constant(const std::string& name, double value) {
  symbols_.try_emplace(to_lower(name), Symbol{.value = value});
}

void Scope::add_name(const std::string& name) { add_constant(name, name_value(name)); }

void Scope::add_vector_length() { symbols_.try_emplace("vl", Symbol{Kind::vector_bytes}); }

Scope Scope::with_thread_share() const {
  Scope scope = *this;
  scope.symbols_.insert({{"begin", {Kind::begin}}, {"end", {Kind::end}}});
  return scope;
}

std::optional<Symbol> Scope::find(const std::string& name) const {
  const auto found = symbols_.find(to_lower(name));
  return found == symbols_.end() ? std::nullopt : std::optional(found->second);
}

const JsonNode* Scope::find_let(const std::string& name) const {
  const auto found = lets_.find(to_lower(name));
  return found == lets_.end() ? nullptr : &found->second;
}

Names Scope::names() const {
  Names all;
  for (const auto& [name, symbol] : symbols_) all.push_back(name);
  for (const auto& [name, definition] : lets_) all.push_back(name);
  return all;
}

}  // namespace fuselab
