#pragma once

#include "harness/spec/resolved_case.h"
#include "harness/spec/shape_formula.h"

namespace fuselab {

// Fields that, like the shape, only say how large a case is.
inline bool is_extent(const Field& field) {
  return field.name == "out_channels" || field.name == "rhs_shape";
}

// The case's shape, and then those fields.
Shape extents_of(const Case& c);

// What follows from a case, as formulas over its extents. Its other fields stay as they are.
class CaseFormulas {
 public:
  explicit CaseFormulas(Case c);

  ResolvedCase resolved;
  Shape extents;
  // For each tensor, slowest first.
  std::vector<Formulas> shapes;
  // The operator's symbols and fields that follow the extents.
  std::map<std::string, ShapeFormula> named;
  ShapeFormula broadcast = 0;
  // Where the operator is defined. The formulas above hold only there.
  Conditions defined;
  // Where it has the tensors that the case itself has.
  Conditions same_form;

 private:
  void follow_file(const Definition& definition, const Formulas& axes);
  void follow_window(const Formulas& shape);
  void follow_broadcast(const Formulas& lhs, const Formulas& rhs);
  bool follow_builtin(const Formulas& all);
  void set_shapes(const Formulas& data, const ShapeFormula& channels);
  void set_shape(std::string_view tensor, const Formulas& shape);
  ShapeFormula symbol(const std::string& name) const;
};

// An image's extents, as Image::of gives them.
struct ImageFormulas {
  ImageFormulas(const Formulas& shape, Layout layout);

  ShapeFormula n = 1;
  ShapeFormula h = 1;
  ShapeFormula w = 1;
  ShapeFormula c = 1;
};

inline ShapeFormula extent_from_last(const Formulas& shape, std::size_t dimension) {
  return dimension < shape.size() ? shape[shape.size() - 1 - dimension] : 1;
}

}  // namespace fuselab
