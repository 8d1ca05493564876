#include "reference/registry.h"

namespace fuselab {

const std::vector<const Operator*>& all_operators() {
  static const std::vector<const Operator*> operators{
#define FUSELAB_OPERATOR(name) &name##_operator(),
#include "reference/operators.inc"
#undef FUSELAB_OPERATOR
  };
  return operators;
}

Case default_case(const Operator& op) {
  Case c;
  c.op = &op;
  for (const Field& field : op.info().fields) {
    if (field.default_value) c.fields[field.name] = *field.default_value;
  }
  return c;
}

}  // namespace fuselab
