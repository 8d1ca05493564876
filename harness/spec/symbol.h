#pragma once

#include <optional>

#include "harness/spec/json_node.h"
#include "reference/common/operator.h"

namespace fuselab {

// What a name in a manifest's expression stands for.
struct Symbol {
  enum class Kind : std::uint8_t {
    constant,
    variable,
    // These two stand only in an operator's formula.
    index,
    array,
    parameter,
    field,
    operator_symbol,
    a,
    b,
    dtype,
    activation,
    vector_bytes,
    broadcast,
    strided,
    in_place,
    per_channel,
    tensor_dtype,
    begin,
    end,
    // These depend on the quantization.
    out_min,
    out_max,
    multiplier,
    shift,
    scale,
    zero_point,
    // These depend on the extents.
    size,
    rank,
    n,
    h,
    w,
    c,
    dim,
    stride,
    offset,
  };

  Kind kind = Kind::constant;
  // The position of the variable, parameter, field, operator's symbol or tensor.
  std::size_t index = 0;
  // The dimension of dim and stride.
  std::size_t dimension = 0;
  double value = 0;

  bool is_parameter(std::size_t position) const { return kind == Kind::parameter && index == position; }
  bool is_share() const { return kind == Kind::begin || kind == Kind::end; }
  bool depends_on_quantization() const { return kind >= Kind::out_min && kind < Kind::size; }
  bool depends_on_extents() const {
    return kind >= Kind::size || kind == Kind::operator_symbol || kind == Kind::field;
  }
};

// Expressions compute with numbers only, so a name such as f16 stands for a hash of it that is larger than
// any extent. It is the same in every run.
double name_number(std::string_view name);
// The same number, with the name kept for the two functions below.
double name_value(std::string_view name);
std::optional<std::string> value_name(double value);
// The name, or the number in its shortest form.
std::string value_text(double value);
double field_number(const FieldValue& value);

// The names that expressions may use, in any letter case.
class Scope {
 public:
  // For a manifest of this operator.
  explicit Scope(const Operator& op);
  // Only these, each a variable with its position as the index.
  explicit Scope(const Names& variables);

  // False if the name is taken.
  bool add_parameter(const std::string& name, std::size_t index);
  bool add_let(const std::string& name, const JsonNode& definition);
  void add_constant(const std::string& name, double value);
  void add_name(const std::string& name);
  // `vl`, unless the name is taken.
  void add_vector_length();
  Scope with_thread_share() const;

  std::optional<Symbol> find(const std::string& name) const;
  const JsonNode* find_let(const std::string& name) const;
  Names names() const;

 private:
  bool is_free(const std::string& name) const;
  void give_up(const std::string& name);

  std::map<std::string, Symbol> symbols_;
  std::map<std::string, JsonNode> lets_;
};

}  // namespace fuselab
