#pragma once

#include "harness/spec/binding.h"
#include "harness/spec/case_formulas.h"

namespace fuselab {

// What Binding gives as numbers for one case, as formulas for all its extents. The quantization and a
// thread's share are left open too, and keep their symbols.
class VariantFormulas {
 public:
  // Where a tensor lies in its buffer, in bytes.
  struct Memory {
    ShapeFormula offset = 0;
    ShapeFormula bytes = 0;
    // Fastest first.
    Formulas strides{};
  };

  // With `is_open`, the case's quantization is complete, and stands for any. So do `vl` and a strided
  // tensor's spacing, whose offset and gap are then dimensions 0 and 1 of the symbol `offset`.
  VariantFormulas(const Variant& variant, const CaseFormulas& c, bool is_open)
      : c_(c), binding_(variant, c.resolved), is_open_(is_open) {}

  const CaseFormulas& of_case() const { return c_; }
  const Binding& binding() const { return binding_; }
  bool is_open() const { return is_open_; }

  ShapeFormula operator()(const Symbol& symbol) const { return formula(symbol, true); }
  ShapeFormula operator()(const Expression& expression) const { return formula(expression, true); }
  // For the case itself. NaN if that needs a quantization which may be incomplete.
  double own_value(const ShapeFormula& formula) const;

  ShapeFormula size(std::size_t tensor) const;
  // With the manifest's padding and layout.
  Memory memory(std::size_t tensor) const;
  // The byte at which an element lies. The symbol `index` counts the elements.
  ShapeFormula place(std::size_t tensor) const;

 private:
  ShapeFormula formula(const Symbol& symbol, bool with_padding) const;
  ShapeFormula formula(const Expression& expression, bool with_padding) const;
  ShapeFormula quantization(const Symbol& symbol) const;
  double own_spacing(const Symbol& symbol) const;
  Memory lay_out(std::size_t tensor, bool with_padding) const;
  ImageFormulas image(std::size_t tensor) const {
    return {c_.shapes[tensor], c_.resolved.tensors[tensor].layout};
  }

  const CaseFormulas& c_;
  Binding binding_;
  bool is_open_;
};

}  // namespace fuselab
