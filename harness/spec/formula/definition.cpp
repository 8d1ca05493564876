#include "harness/spec/formula/definition.h"

namespace fuselab {

Variables::Variables(const Case& c) : values_(c.shape.begin(), c.shape.end()) {
  for (const Field& field : c.op->info().fields) values_.push_back(field_number(c.fields.at(field.name)));
}

bool reads_arrays(const Term& term) {
  return term.mentions([](const Symbol& symbol) { return symbol.kind == Symbol::Kind::array; });
}

IndexSet free_indices(const Term& term) {
  IndexSet indices;
  if (term.operation == nullptr && term.symbol.kind == Symbol::Kind::index) indices.set(term.symbol.index);
  for (const Term& operand : term.operands) indices |= free_indices(operand);
  if (is_reduction(term.operation)) indices.reset(term.operands[0].symbol.index);
  return indices;
}

void for_each_term(const Term& term, const std::function<void(const Term&)>& visit) {
  visit(term);
  for (const Term& operand : term.operands) for_each_term(operand, visit);
}

std::vector<IndexSet> reduced_dimensions(const Definition& definition) {
  std::vector<IndexSet> dimensions(definition.tensors.size() + definition.statements.size());
  for (std::size_t array = dimensions.size(); array-- > definition.tensors.size();) {
    const Statement& statement = definition.statement_of(array);
    IndexSet reduced = IndexSet().set();
    for (std::size_t dimension = 0; dimension < statement.loops.size(); ++dimension)
      reduced[statement.loops[dimension].index] = dimensions[array][dimension];
    for_each_term(statement.value, [&](const Term& term) {
      for (std::size_t operand = 1; term.operation == &kElement && operand < term.operands.size();
           ++operand) {
        if ((free_indices(term.operands[operand]) & reduced).any())
          dimensions[term.operands[0].symbol.index].set(operand - 1);
      }
    });
  }
  return dimensions;
}

}  // namespace fuselab
