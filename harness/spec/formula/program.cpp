#include "harness/spec/formula/program.h"

#include "harness/spec/formula/extents.h"

namespace fuselab {
namespace {

using InstructionKind = Instruction::Kind;

Instruction constant_of(Bounded value) {
  return {.constant = value, .is_whole = value.error == 0 && value.value == std::floor(value.value)};
}

// Integers, or numbers that do not come from the data.
bool can_be_exact(const Instruction& node) {
  const bool is_quotient = node.kind == InstructionKind::step && node.operation->name == "/" &&
                           std::ranges::all_of(node.operands, &Instruction::is_whole);
  return !node.is_data || node.is_whole || is_quotient;
}

void make_exact(Instruction& node) {
  if (!can_be_exact(node)) return;
  const bool rounds_floats =
      !std::ranges::all_of(node.operands, can_be_exact) && node.kind == InstructionKind::step;
  if (rounds_floats) return;
  node.is_exact = node.kind != InstructionKind::element || !node.is_data;
  if (is_bounded(node.constant)) node.constant.error = 0;
  for (Instruction& operand : node.operands) make_exact(operand);
}

bool is_polynomial(const Instruction& node) {
  if (!node.is_data || node.is_exact) return node.is_whole;
  if (node.kind == InstructionKind::element) return true;
  return node.operation->result != Operation::Result::real &&
         std::ranges::all_of(node.operands, is_polynomial);
}

// A sum that several elements share, such as a row's mean, has an accumulator of its own.
double terms_of(const Instruction& operand, IndexSet indices) {
  return operand.indices == indices ? operand.terms : 0;
}

void make_sums_exact(Instruction& node) {
  node.is_exact |= node.operation == &kSum;
  for (Instruction& operand : node.operands) make_sums_exact(operand);
}

void number(Instruction& node, std::size_t& count) {
  node.id = count++;
  for (Instruction& operand : node.operands) number(operand, count);
}

class Binder {
 public:
  Binder(const Definition& definition, const Case& c, const std::vector<TensorSpec>& tensors,
         const StepContext& context)
      : definition_(definition),
        variables_(c),
        longest_reduction_(longest_reduction(definition, c)),
        tensors_(tensors),
        context_(context) {}

  BoundFormula bind() {
    std::vector<bool> is_read(tensors_.size() + definition_.statements.size());
    for (const Statement& statement : definition_.statements) {
      for_each_term(statement.value, [&](const Term& term) {
        if (term.operation == &kElement) is_read[term.operands[0].symbol.index] = true;
      });
    }
    for (const Statement& statement : definition_.statements) {
      BoundStatement bound{&statement, {}, bind(statement.value)};
      for (const Loop& loop : statement.loops)
        bound.extents.push_back(static_cast<std::int64_t>(variables_.evaluate(loop.extent)));
      // The bound of a relaxed kernel depends on the values before the activation.
      bound.is_activated = statement.output && is_float(tensors_[*statement.output].dtype) &&
                           !is_read[tensors_.size() + program_.statements.size()] &&
                           bound.value.operation == &kActivation;
      if (bound.is_activated) bound.value = Instruction(std::move(bound.value.operands[0]));
      program_.is_polynomial &= is_polynomial(bound.value);
      number(bound.value, bound.instructions);
      program_.statements.push_back(std::move(bound));
    }
    const auto holds_floats = [](const TensorSpec& tensor) {
      return tensor.present() && is_float(tensor.dtype);
    };
    if (program_.is_polynomial && std::ranges::none_of(tensors_, holds_floats)) {
      for (BoundStatement& statement : program_.statements) make_sums_exact(statement.value);
    }
    return std::move(program_);
  }

 private:
  Instruction bind(const Term& term) {
    Instruction node = term.operation == nullptr      ? bind_symbol(term.symbol)
                       : term.operation == &kElement  ? bind_element(term)
                       : is_reduction(term.operation) ? bind_reduction(term)
                       : term.operation->is_lazy()    ? bind_choice(term)
                                                      : bind_step(term);
    if (term.column > 0 && node.kind != InstructionKind::element) node.column = term.column;
    return node;
  }

  Instruction bind_symbol(const Symbol& symbol) const {
    if (symbol.kind == Symbol::Kind::index) {
      return {.kind = InstructionKind::index,
              .slot = symbol.index,
              .indices = IndexSet().set(symbol.index),
              .is_whole = true};
    }
    const double value = symbol.kind == Symbol::Kind::constant ? symbol.value : variables_[symbol.index];
    // Whole numbers count things, and one past the range stands for infinity.
    return constant_of(value == std::floor(value) ? Bounded{value, 0} : context_.arithmetic.constant(value));
  }

  static Instruction joined(InstructionKind kind, const Operation* operation,
                            std::vector<Instruction> operands) {
    Instruction node{.kind = kind, .operation = operation, .operands = std::move(operands)};
    for (const Instruction& operand : node.operands) {
      node.indices |= operand.indices;
      node.strided |= operand.strided;
      node.is_data |= operand.is_data;
    }
    node.irregular = node.indices;
    return node;
  }

  Instruction bind_exact(const Term& term) {
    Instruction node = bind(term);
    make_exact(node);
    return node;
  }

  Instruction bind_element(const Term& term) {
    std::vector<Instruction> indices;
    for (std::size_t operand = 1; operand < term.operands.size(); ++operand)
      indices.push_back(bind_exact(term.operands[operand]));
    Instruction node = joined(InstructionKind::element, &kElement, std::move(indices));
    node.slot = term.operands[0].symbol.index;
    node.column = term.column;
    for (std::size_t dimension = 0; dimension + 1 < node.operands.size(); ++dimension)
      node.strided |= node.operands[dimension].indices;
    if (node.slot < tensors_.size()) {
      node.is_data = true;
      node.is_whole = !is_float(tensors_[node.slot].dtype);
      return node;
    }
    const BoundStatement& earlier = program_.statements[node.slot - tensors_.size()];
    node.is_data |= earlier.value.is_data;
    node.is_whole = earlier.value.is_whole;
    node.terms = earlier.value.terms;
    // A kernel may use an output as it computed it, or as it stored it.
    for (const Operation* rounding : {&kToHalf, &kToBfloat}) {
      if (earlier.source->output && rounding->name == traits(tensors_[*earlier.source->output].dtype).name)
        return step_of(*rounding, {std::move(node)});
    }
    return node;
  }

  Instruction bind_reduction(const Term& term) {
    Instruction node = joined(InstructionKind::reduction, term.operation,
                              {bind_exact(term.operands[1]), bind(term.operands[2])});
    node.slot = term.operands[0].symbol.index;
    node.irregular = node.indices.reset(node.slot);
    node.is_whole = node.operands[1].is_whole;
    // Kernels sum integers from tensors in floats too, after they have scaled them.
    node.is_exact = node.is_whole && !node.operands[1].is_data;
    if (term.operation != &kSum) return node;
    const Instruction& extent = node.operands[0];
    const Instruction& body = node.operands[1];
    const double length =
        extent.kind == InstructionKind::constant ? extent.constant.value : longest_reduction_;
    const bool has_inner_sums = body.terms > 1 && body.indices[node.slot];
    node.terms = std::max(0.0, length) * (has_inner_sums ? body.terms : 1);
    // The interpreter itself joins a sum that stands directly in another.
    if (has_inner_sums && body.operation != &kSum)
      node.accumulation[1] = context_.arithmetic.sum_error(node.terms);
    return node;
  }

  // `a && b` is `a ? b != 0 : 0`, and `a || b` is `a ? 1 : b != 0`.
  Instruction bind_choice(const Term& term) {
    Instruction condition = bind_exact(term.operands[0]);
    const Operation::Form form = term.operation->form;
    const auto side = [&](bool holds) {
      if (form == Operation::Form::conditional) return bind(term.operands[holds ? 1 : 2]);
      if (holds == (form == Operation::Form::logical_or)) return constant_of({holds ? 1.0 : 0.0});
      Instruction last = bind(term.operands[1]);
      return term.operands[1].is_truth()
                 ? last
                 : step_of(operation_named("!=", 2), {std::move(last), constant_of({})});
    };
    if (condition.kind == InstructionKind::constant) return side(condition.constant.value != 0);
    Instruction node =
        joined(InstructionKind::choice, term.operation, {std::move(condition), side(true), side(false)});
    node.is_whole = node.operands[1].is_whole && node.operands[2].is_whole;
    node.terms = std::max(terms_of(node.operands[1], node.indices), terms_of(node.operands[2], node.indices));
    return node;
  }

  Instruction bind_step(const Term& term) {
    std::vector<Instruction> operands;
    operands.reserve(term.operands.size());
    for (const Term& operand : term.operands) operands.push_back(bind(operand));
    if (term.operation == &kActivation && context_.activation.type == ActivationType::identity)
      return std::move(operands[0]);
    // A clamp keeps integers whole, which the steps that it consists of can show.
    if (term.operation == &kActivation && operands[0].is_whole && context_.activation.only_clamps()) {
      const Range clamp = context_.activation.clamp();
      return step_of(
          operation_named("min", 2),
          {step_of(operation_named("max", 2), {std::move(operands[0]), bind_symbol({.value = clamp.low})}),
           bind_symbol({.value = clamp.high})});
    }
    return step_of(*term.operation, std::move(operands));
  }

  Instruction step_of(const Operation& operation, std::vector<Instruction> operands) const {
    Instruction node = joined(InstructionKind::step, &operation, std::move(operands));
    node.rule = rule_of(operation);
    const bool of_wholes = std::ranges::all_of(node.operands, &Instruction::is_whole);
    const bool jumps =
        operation.result == Operation::Result::truth || operation.result == Operation::Result::whole;
    node.is_whole = jumps || (of_wholes && operation.result == Operation::Result::whole_if_operands_are);
    node.is_exact = node.is_whole && of_wholes;
    if (jumps && std::ranges::all_of(node.operands, can_be_exact) &&
        (!node.is_data || has_only_whole_constants(node))) {
      make_exact(node);
      // A tie in the data may be rounded either way.
      node.is_exact = operation.name != "round" || !node.is_data;
    }
    follow_sums(node);
    const Instruction& first = node.operands.front();
    const Instruction& last = node.operands.back();
    if (!node.is_data && (operation.name == "+" || operation.name == "-" || operation.name == "*"))
      node.irregular = first.irregular | last.irregular |
                       (operation.name == "*" ? first.indices & last.indices : IndexSet());
    return first.kind == InstructionKind::constant && last.kind == InstructionKind::constant ? folded(node)
                                                                                             : node;
  }

  void follow_sums(Instruction& node) const {
    const std::string_view name = node.operation->name;
    const double first = terms_of(node.operands.front(), node.indices);
    const double last = node.operands.size() > 1 ? terms_of(node.operands.back(), node.indices) : 0;
    if (name == "+" || name == "-") {
      node.terms = first + last;
      node.accumulation = {context_.arithmetic.sum_error(last), context_.arithmetic.sum_error(first)};
    } else if ((name == "*" || name == "/") && last == 0) {
      node.terms = first;
    } else if (name == "*" && first == 0) {
      node.terms = last;
    }
  }

  static bool has_only_whole_constants(const Instruction& node) {
    return std::ranges::all_of(
        node.operands, [](const Instruction& operand) { return operand.is_data || operand.is_whole; });
  }

  Instruction folded(const Instruction& node) const {
    const Bounded x = node.operands.front().constant;
    const Bounded y = node.operands.size() > 1 ? node.operands.back().constant : Bounded{};
    const double exact = node.operation->apply != nullptr ? node.operation->apply(x.value, y.value) : kNaN;
    // So -1 / 0 is an infinity, and n / 2 can be an index. A host computes such a number exactly.
    if (exact == std::floor(exact) && (std::isinf(exact) || (x.error == 0 && y.error == 0)))
      return constant_of({exact, 0});
    const Bounded result = take_step(node, context_, x, y);
    return is_bounded(result) || std::isnan(exact) ? constant_of(result) : bind_symbol({.value = exact});
  }

  const Definition& definition_;
  Variables variables_;
  double longest_reduction_;
  const std::vector<TensorSpec>& tensors_;
  const StepContext& context_;
  BoundFormula program_;
};

}  // namespace

BoundFormula bind_program(const Definition& definition, const Case& c, const std::vector<TensorSpec>& tensors,
                          const StepContext& context) {
  return Binder(definition, c, tensors, context).bind();
}

}  // namespace fuselab
