#include "harness/spec/formula/formula_operator.h"

#include <memory>

#include "harness/spec/formula/evaluation.h"
#include "harness/spec/formula/extents.h"
#include "harness/spec/formula/inputs.h"
#include "harness/spec/formula/operator_file.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

class FormulaOperator final : public Operator {
 public:
  explicit FormulaOperator(Definition definition)
      : Operator(definition.info),
        definition_(std::move(definition)),
        extents_(definition_),
        inputs_(definition_) {}

  const Definition& definition() const { return definition_; }

  std::vector<double> symbols(const Case& c) const override {
    const Variables variables(c);
    std::vector<double> values(c.shape.begin(), c.shape.end());
    for (const Expression& let : definition_.lets) values.push_back(variables.evaluate(let));
    return values;
  }

  std::int64_t terms(const Case& c) const override {
    const Variables variables(c);
    double work = 0;
    for (const Statement& statement : definition_.statements)
      work += statement.in_form ? 0 : work_of(statement, variables);
    return static_cast<std::int64_t>(
        std::ceil(work / static_cast<double>(spec_of(c, variables, input_count()).size())));
  }

  std::int64_t longest_sum(const Case& c) const override {
    return static_cast<std::int64_t>(longest_reduction(definition_, c));
  }

  Inputs draw(const Case& c, Draw& draw) const override { return inputs_.draw(c, draw); }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece /*whole*/) const override {
    return evaluate_formula(definition_, c, inputs, arithmetic);
  }

  std::vector<Axis> axes(const Case& c) const override { return extents_.axes(c); }
  void resize(Case& c, const Shape& extents) const override { extents_.resize(c, extents); }

 private:
  TensorSpec spec_of(const Case& c, const Variables& variables, std::size_t position) const {
    const TensorDefinition& tensor = definition_.tensors[position];
    TensorSpec spec{{}, tensor.dtype.value_or(c.dtype)};
    if (variables.evaluate(tensor.condition) == 0) return spec;
    for (const Expression& extent : tensor.shape)
      spec.shape.push_back(static_cast<std::int64_t>(variables.evaluate(extent)));
    if (spec.shape.empty()) spec.shape = {1};
    return spec;
  }

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    const Variables variables(c);
    std::vector<TensorSpec> specs;
    specs.reserve(definition_.tensors.size());
    while (specs.size() < definition_.tensors.size()) specs.push_back(spec_of(c, variables, specs.size()));
    return specs;
  }

  void validate(Case& c) const override { extents_.validate(c); }

  Definition definition_;
  ExtentRules extents_;
  FormulaInputs inputs_;
};

void try_case(const Case& form, std::int64_t Axis::* size) {
  constexpr double kMostWork = 1e5;
  const Operator& op = *form.op;
  const std::optional<Case> c =
      resized(form, size != nullptr ? axis_values(op.axes(form), size) : Shape(form.shape.size(), 1));
  if (!c || multiply_adds(*c) > kMostWork) return;
  Draw draw(InputKind::wide, 0, c->activation, {}, {});
  op.evaluate(*c, op.draw(*c, draw), Arithmetic(Precision{}));
}

}  // namespace

std::unique_ptr<const Operator> make_formula_operator(const JsonNode& file) {
  return std::make_unique<const FormulaOperator>(read_definition(file));
}

void try_small_cases(const Operator& op) {
  Case usual = default_case(op);
  usual.dtype = op.info().dtypes.front();
  usual.shape.assign(op.info().axes.size(), 1);
  for (const auto size : {decltype(&Axis::small){}, &Axis::small, &Axis::vector_and_tail})
    try_case(usual, size);
  for (const Field& field : op.info().fields) {
    for (const FieldValue& value : field.values) {
      Case other = usual;
      other.fields.at(field.name) = value;
      if (value != field.default_value) try_case(other, &Axis::small);
    }
  }
}

const Definition* definition_of(const Operator& op) {
  const auto* formula = dynamic_cast<const FormulaOperator*>(&op);
  return formula != nullptr ? &formula->definition() : nullptr;
}

}  // namespace fuselab
