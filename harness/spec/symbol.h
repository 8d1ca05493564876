#pragma once

#include <optional>

#include "harness/support/text.h"
#include "reference/common/operator.h"

namespace fuselab {

// What a name in a manifest's expression stands for.
struct Symbol {
  enum class Kind : std::uint8_t {
    constant,
    parameter,
    field,
    operator_symbol,
    a,
    b,
    dtype,
    activation,
    broadcast,
    strided,
    in_place,
    per_channel,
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
  // The position of the parameter, field, operator's symbol or tensor.
  std::size_t index = 0;
  // The dimension of dim and stride.
  std::size_t dimension = 0;
  double value = 0;

  bool depends_on_quantization() const { return kind >= Kind::out_min && kind < Kind::size; }
  bool depends_on_extents() const {
    return kind >= Kind::size || kind == Kind::operator_symbol || kind == Kind::field;
  }
};

// Expressions compute with numbers only, so a name such as f16 gets one that no extent can equal.
double name_value(std::string_view name);
std::optional<std::string> value_name(double value);
// The name, or the number in its shortest form.
std::string value_text(double value);

// The names that one manifest's expressions may use.
class Scope {
 public:
  explicit Scope(const Operator& op);

  // False if the name is taken.
  bool add_parameter(const std::string& name, std::size_t index);
  void add_name(const std::string& name);
  Scope with_thread_share() const;

  std::optional<Symbol> find(const std::string& name) const;
  Names names() const;

 private:
  std::map<std::string, Symbol> symbols_;
};

}  // namespace fuselab
