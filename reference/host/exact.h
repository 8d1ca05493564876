#pragma once

#include <memory>

#include "reference/host/host_op.h"

// Arithmetic and casts in a model's own types, of which there are more than fuselab stores.
namespace fuselab {

// Holds every 64-bit integer and every double.
using Exact = long double;
using Exacts = std::vector<Exact>;
static_assert(std::numeric_limits<Exact>::digits >= 64);

struct NumberType {
  std::string_view name;
  // What tensors of this type are kept in. It may be narrower or wider.
  DType stored;
  // 1 for booleans.
  int bits;
  bool is_signed = true;

  bool is_real() const { return is_float(stored); }
  // Whether it has the very values of `stored`.
  bool is_native() const {
    return bits == 8 * traits(stored).bytes && is_signed == (traits(stored).lowest < 0);
  }
  bool is_native_float() const { return is_real() && is_native(); }
  // Of an integer type.
  Exact lowest() const { return is_signed ? -std::ldexp(Exact{1}, bits - 1) : 0; }
  Exact highest() const { return lowest() + (std::ldexp(Exact{1}, bits) - 1); }
  // The integer that the low bits of `pattern` stand for.
  Exact from_bits(std::uint64_t pattern) const;
};

// Says which of the values `type.stored` cannot hold, if any.
std::optional<std::string> storage_fault(const Exacts& values, const NumberType& type);
// The nearest that `type.stored` can hold.
Reals stored_values(const Exacts& values, const NumberType& type);

// A function of two operands that broadcast, or a cast of one. Integers wrap, and their quotients are
// truncated.
class ExactOp {
 public:
  struct Operand {
    Shape shape;
    const NumberType* type = nullptr;
    // A constant's values, which count in place of the stored ones.
    std::shared_ptr<const Exacts> values{};
  };

  // `function` is add, sub, mul, prelu, div, min, max, pow or cast. Throws CaseError unless they broadcast.
  ExactOp(const std::string& function, std::vector<Operand> operands, const NumberType& result);

  const Shape& shape() const { return shape_; }
  bool wraps() const;
  // Whether every result is defined, and can be stored.
  bool is_total() const;
  // Where the result is undefined, as that of an integer divided by 0 is, it throws CaseError if `is_strict`,
  // and otherwise gives 0.
  Exacts compute(const std::vector<Reals>& inputs, bool is_strict) const;

 private:
  enum class Function : std::uint8_t { add, sub, mul, prelu, div, min, max, pow, cast };

  Exact real_result(double left, double right) const;
  Exact integer_result(Exact left, Exact right) const;
  Exact cast(Exact value) const;

  std::string name_;
  Function function_;
  std::vector<Operand> operands_;
  NumberType result_;
  Shape shape_;
};

}  // namespace fuselab
