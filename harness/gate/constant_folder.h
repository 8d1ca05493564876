#pragma once

#include <map>
#include <optional>
#include <span>

#include "harness/support/text.h"

namespace fuselab {

// A number in C code, with the arithmetic around it done.
struct SourceConstant {
  enum class Use : std::uint8_t {
    // In a comparison, a `case`, a minimum or a maximum.
    compared,
    // An array's length, a divisor, a loop's step, or a value that has a name.
    size,
    other,
  };

  double value = 0;
  bool is_real = false;
  Use use = Use::other;
  // What it is compared with, if that is a single name.
  std::string name{};
};

// Reads any C, C++ or OpenCL as a run of expressions, and passes over what it does not understand.
class ConstantFolder {
 public:
  // Gives the value of the last expression, if it is constant. Named constants stay known for later calls.
  std::optional<double> read(std::span<const std::string> tokens);
  const std::vector<SourceConstant>& constants() const { return constants_; }

 private:
  using Use = SourceConstant::Use;

  struct Value {
    std::optional<double> number{};
    bool is_real = false;
    std::string name{};
  };

  std::string_view token(std::ptrdiff_t offset = 0) const;
  bool take(std::string_view wanted);
  void note(const Value& value, Use use, const std::string& name = {});
  std::vector<Value> list(std::string_view closing);
  Value conditional();
  Value binary(int least_precedence);
  Value combined(const Value& left, std::string_view sign, const Value& right);
  Value unary();
  Value operand();
  Value named();
  Value call(const std::string& function);

  std::span<const std::string> tokens_;
  std::ptrdiff_t at_ = 0;
  int depth_ = 0;
  bool in_enum_ = false;
  std::string switched_;
  std::map<std::string, Value> named_;
  std::vector<SourceConstant> constants_;
};

}  // namespace fuselab
