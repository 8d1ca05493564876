#include "harness/spec/formula/hoisting.h"

#include <ranges>

namespace fuselab {
namespace {

class Hoister {
 public:
  Hoister(const Statement& statement, Definition& definition)
      : statement_(statement), definition_(definition), loops_(statement.loops) {}

  void visit(Term& term) {
    if (is_reduction(term.operation)) {
      if (hoist(term)) return;
      loops_.push_back({term.operands[0].symbol.index, term.operands[1]});
      visit(term.operands[2]);
      loops_.pop_back();
      return;
    }
    const bool is_lazy = term.operation != nullptr && term.operation->is_lazy();
    for (std::size_t operand = 0; operand < term.operands.size(); ++operand) {
      const bool is_guarded = is_lazy && operand > 0;
      if (is_guarded)
        guards_.emplace_back(&term.operands.front(),
                             operand == 1 && term.operation->form != Operation::Form::logical_or);
      visit(term.operands[operand]);
      if (is_guarded) guards_.pop_back();
    }
  }

 private:
  bool hoist(Term& reduction) {
    const IndexSet needed = free_indices(reduction);
    if (needed.count() == loops_.size()) return false;
    Statement own{"reduction",        {},
                  reduction,          std::nullopt,
                  statement_.in_form, statement_.text,
                  statement_.place,   statement_.index_names};
    Term element{&kElement, {}, {Term{}}, 1};
    for (const Loop& loop : loops_) {
      if (!needed[loop.index]) continue;
      if (reads_arrays(loop.extent) || free_indices(loop.extent).any()) return false;
      own.loops.push_back(loop);
      element.operands.push_back({.symbol = {Symbol::Kind::index, loop.index}});
    }
    // It is still evaluated only where the conditions around it allow.
    for (const auto& [condition, holds] : std::views::reverse(guards_)) {
      const IndexSet tested = free_indices(*condition);
      if (tested.any() && (tested & needed).none()) continue;
      if ((tested & ~needed).any() && !reads_arrays(*condition)) return false;
      if ((tested & ~needed).any()) continue;
      Term guarded{&operation_named("?", 3), {}, {*condition, {}, {}}};
      guarded.operands[holds ? 1 : 2] = std::move(own.value);
      own.value = std::move(guarded);
    }
    add_with_hoisted_reductions(std::move(own), definition_);
    element.operands[0].symbol = {Symbol::Kind::array,
                                  definition_.tensors.size() + definition_.statements.size() - 1};
    reduction = std::move(element);
    return true;
  }

  const Statement& statement_;
  Definition& definition_;
  std::vector<Loop> loops_;
  // The conditions around the present term, each with the outcome that leads to it.
  std::vector<std::pair<const Term*, bool>> guards_;
};

}  // namespace

void add_with_hoisted_reductions(Statement statement, Definition& definition) {
  Hoister(statement, definition).visit(statement.value);
  definition.statements.push_back(std::move(statement));
}

}  // namespace fuselab
