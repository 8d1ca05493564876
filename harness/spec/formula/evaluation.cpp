#include "harness/spec/formula/evaluation.h"

#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harness/spec/case_json.h"
#include "harness/spec/expression_parser.h"
#include "harness/spec/formula/extents.h"
#include "harness/spec/formula/interpreter.h"
#include "reference/common/output.h"

namespace fuselab {
namespace {

void fill_array(BoundedArray& array, const Tensor& tensor, const Arithmetic& arithmetic) {
  array.value = tensor.values();
  if (!is_float(tensor.dtype)) return;
  // Only a subnormal value has an error, unless the kernel narrows the type.
  const double least = arithmetic.precision().half_arithmetic ? kInfinity : traits(tensor.dtype).least_normal;
  for (std::size_t index = 0; index < array.value.size(); ++index) {
    if (!(std::abs(array.value[index]) < least)) continue;
    const double error = arithmetic.input(array.value[index], tensor.dtype).error;
    if (error == 0) continue;
    array.error.resize(array.value.size());
    array.error[index] = error;
  }
}

bool holds_whole_numbers(const BoundedArray& array) {
  return std::ranges::all_of(array.value, [](double value) { return value == std::floor(value); });
}

class FormulaEvaluation {
 public:
  FormulaEvaluation(const Definition& definition, const Case& c, const Inputs& inputs,
                    const Arithmetic& arithmetic, double headroom)
      : case_(c), variables_(c), tensors_(c.op->tensors(c)), arithmetic_(arithmetic), headroom_(headroom) {
    bool has_floats = false;
    for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      arrays_.push_back({definition.tensors[tensor].name, tensors_[tensor].shape});
      if (tensor < inputs.size()) fill_array(arrays_.back(), inputs[tensor], arithmetic);
      has_floats |= !arrays_.back().value.empty() && is_float(tensors_[tensor].dtype);
    }
    Precision precision = arithmetic.precision();
    const bool may_be_exact =
        std::exchange(precision.exact_inputs, false) || (!has_floats && !precision.relaxed);
    arithmetic_ = Arithmetic(precision);
    program_ = bind_program(definition, c, tensors_, context());
    precision.exact_inputs =
        may_be_exact && program_.is_polynomial && std::ranges::all_of(arrays_, holds_whole_numbers);
    arithmetic_ = Arithmetic(precision);
  }

  std::vector<Expected> run() {
    const std::size_t first_output = case_.op->input_count();
    std::vector<Expected> outputs(tensors_.size() - first_output);
    for (std::size_t output = 0; output < outputs.size(); ++output)
      outputs[output].dtype = tensors_[first_output + output].dtype;
    for (const BoundStatement& statement : program_.statements) {
      const Statement& source = *statement.source;
      try {
        const bool is_absent = source.output && !tensors_[*source.output].present();
        if (source.output && !is_absent) require_output_shape(statement);
        arrays_.push_back(is_absent
                              ? BoundedArray{source.name, {}}
                              : run_statement(statement, arrays_, context(), work_of(source, variables_)));
        if (!source.output || is_absent) continue;
        Expected expected = expected_of(statement, arrays_.back());
        Expected& output = outputs[*source.output - first_output];
        if (source.in_form) add_form(expected, output, source);
        output = std::move(expected);
      } catch (const IndexError& error) {
        throw FormulaError(column_message(source.place, source.text, error.column(), error.what()) +
                           "\n  in the case " + case_text(case_));
      }
    }
    return outputs;
  }

 private:
  StepContext context() const {
    const DType working = arithmetic_.precision().half_arithmetic ? DType::f16 : DType::f32;
    return {arithmetic_, case_.activation, traits(working).highest / headroom_};
  }

  void require_output_shape(const BoundStatement& statement) const {
    const Shape& shape = tensors_[statement.source->output.value()].shape;
    for (std::size_t dimension = 0; dimension < statement.extents.size(); ++dimension) {
      if (statement.extents[dimension] == shape[dimension]) continue;
      throw IndexError(statement.source->loops[dimension].extent.column,
                       fmt::format("this extent is {}, but the shape of {} has {}",
                                   statement.extents[dimension], statement.source->name, shape[dimension]));
    }
  }

  // An integer output takes the nearest whole number. One outside its type has overflowed.
  Expected integers_of(const BoundStatement& statement, const BoundedArray& array, DType type) const {
    Expected expected{type, array.value, std::vector<double>(array.value.size()), {}};
    const double room = traits(type).bytes < 4 ? 1 : headroom_;
    const Range fits{traits(type).lowest / room, traits(type).highest / room};
    for (std::int64_t index = 0; index < expected.size(); ++index) {
      const Bounded result = array[index];
      const bool is_defined = is_bounded(result) && fits.holds(result.value);
      expected.bound[index] = is_defined ? result.error + (statement.value.is_whole ? 0 : 0.5) : kInfinity;
    }
    return expected;
  }

  Expected expected_of(const BoundStatement& statement, const BoundedArray& array) const {
    const TensorSpec& spec = tensors_[statement.source->output.value()];
    if (!is_float(spec.dtype)) return integers_of(statement, array, spec.dtype);
    Output output(spec, arithmetic_, {});
    output.fill([&](std::int64_t index) { return array[index]; });
    if (statement.is_activated) output.activate(case_.activation);
    Expected expected = output.finish(case_, array.name);
    // As with a step: at a tie, the other outcome may overflow the output's type, though this one is far from
    // it.
    for (std::int64_t index = 0; index < expected.size(); ++index) {
      if (std::isfinite(expected.value[index]) && expected.bound[index] > traits(spec.dtype).highest &&
          expected.bound[index] > std::abs(expected.value[index]))
        expected.bound[index] = kInfinity;
    }
    const double highest = std::min(traits(spec.dtype).highest / headroom_, context().highest);
    for (std::int64_t index = 0; index < expected.size() && headroom_ > 1; ++index) {
      // A number that the formula states, such as -1e30, does not grow with the inputs.
      const bool is_stated =
          !statement.is_activated && array[index].error == 0 && std::abs(array[index].value) > 0x1p16;
      if (std::isfinite(expected.value[index]) && std::abs(expected.value[index]) > highest && !is_stated)
        expected.bound[index] = kInfinity;
    }
    return expected;
  }

  // Gives `form` the formula's values, and the wider of the two bounds.
  void add_form(Expected& form, const Expected& formula, const Statement& source) const {
    for (std::int64_t index = 0; index < form.size(); ++index) {
      const double value = std::exchange(form.value[index], formula.value[index]);
      form.bound[index] = std::max(form.bound[index], formula.bound[index]);
      if (form.bound[index] == kInfinity || !(std::abs(value - formula.value[index]) > form.bound[index]))
        continue;
      throw IndexError(
          1, fmt::format("a form must have the formula's value, but it gives {:.9g} for {}[{}], not {:.9g}",
                         value, source.name,
                         fmt::join(coordinates_of(index, tensors_[source.output.value()].shape), ","),
                         formula.value[index]));
    }
  }

  const Case& case_;
  Variables variables_;
  std::vector<TensorSpec> tensors_;
  Arithmetic arithmetic_;
  double headroom_;
  BoundFormula program_;
  std::vector<BoundedArray> arrays_;
};

}  // namespace

std::vector<Expected> evaluate_formula(const Definition& definition, const Case& c, const Inputs& inputs,
                                       const Arithmetic& arithmetic, double headroom) {
  return FormulaEvaluation(definition, c, inputs, arithmetic, headroom).run();
}

}  // namespace fuselab
