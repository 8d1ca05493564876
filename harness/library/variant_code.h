#pragma once

#include "harness/spec/macros.h"
#include "harness/spec/variant_formulas.h"

namespace fuselab {

// Prints a variant's formulas as the functions of a Code of runtime/plan.h.
class VariantCode {
 public:
  // `checked` is the table's condition, which also knows the largest tensor that was checked.
  VariantCode(const VariantFormulas& formulas, const Term& checked);

  // `build` is the name of an OpenCL kernel's text, or what the names of a CPU kernel's entries start with.
  std::string text(const std::string& build, const std::string& parameters) const;

 private:
  void require_checked(const Term& checked);
  void sort_macros();
  void require_same(const ShapeFormula& value);
  bool applies(const Expression& condition) const { return formulas_.binding().evaluate(condition) != 0; }
  bool is_opencl() const { return formulas_.binding().kernel().backend == Backend::opencl; }

  std::string number(const Expression& expression) const;
  std::string numbers(const std::vector<Expression>& expressions) const;
  std::string tensor_code(std::size_t tensor) const;
  int memory_of(const ArgumentSpec& spec) const;
  // A C++ type, and an initializer for it.
  std::pair<std::string, std::string> value_code(const ArgumentSpec& spec, bool is_member) const;
  std::string opencl_argument(const ArgumentSpec& spec) const;
  std::string call_code(const CallSpec& call, const std::string& build) const;

  const VariantFormulas& formulas_;
  Conditions valid_;
  // Those that are the same wherever the code is valid, and the others.
  Macros macros_;
  std::map<std::string, ShapeFormula> open_macros_;
};

}  // namespace fuselab
