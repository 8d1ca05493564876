#include "harness/model/import/operator_node.h"

#include <nlohmann/json.hpp>

#include "harness/spec/case_fields.h"
#include "harness/spec/formula/definition.h"
#include "harness/spec/formula/formula_operator.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// Where the file names a bare axis as an extent. The model's further axes count towards the first.
void take_axes_from(Shape shape, const TensorDefinition& tensor, Case& c) {
  const std::size_t rank = tensor.shape.size();
  shape = with_rank(shape, rank);
  for (; rank > 0 && shape.size() > rank; shape.erase(shape.begin())) shape[1] *= shape[0];
  const Names& axes = c.op->info().axes;
  for (std::size_t dimension = 0; dimension < rank; ++dimension) {
    const auto axis = static_cast<std::size_t>(std::ranges::find(axes, trim(tensor.shape[dimension].text())) -
                                               axes.begin());
    if (axis < axes.size() && c.shape[axis] == 0) c.shape[axis] = shape[dimension];
  }
}

Case case_from_attributes(const Operator& op, const JsonNode& attributes) {
  Case c = default_case(op);
  for (const Field& field : op.info().fields) {
    const std::optional<JsonNode> stated = attributes.find(field.name);
    if (!stated) continue;
    // ONNX has no booleans among its attributes.
    const bool is_truth = field.kind == FieldKind::flag && stated->is_number();
    c.fields[field.name] = is_truth ? FieldValue(stated->number() != 0) : read_field(*stated, field);
  }
  for (const std::string& axis : op.info().axes)
    c.shape.push_back(attributes.find(axis) ? read_extent(attributes.at(axis)) : 0);
  return c;
}

}  // namespace

ValueIds add_operator_file_node(GraphBuilder& builder, const Operator& op, const ValueIds& inputs,
                                const JsonNode& attributes,
                                const std::vector<std::optional<Value>>& outputs) {
  const std::vector<TensorDefinition>& tensors = definition_of(op)->tensors;
  const std::size_t first_output = op.input_count();
  if (inputs.size() > first_output || outputs.size() != tensors.size() - first_output)
    reject("{} has {} and {}", op.info().name, counted(static_cast<std::int64_t>(first_output), "input"),
           counted(static_cast<std::int64_t>(tensors.size() - first_output), "output"));
  Case c = case_from_attributes(op, attributes);
  Value usual = builder.like(inputs.empty() ? kAbsent : inputs.front());
  for (std::size_t slot = 0; slot < inputs.size(); ++slot) {
    if (inputs[slot] == kAbsent) continue;
    take_axes_from(builder[inputs[slot]].shape, tensors[slot], c);
    if (!is_float(usual.dtype) && is_float(builder[inputs[slot]].dtype)) usual = builder.like(inputs[slot]);
  }
  for (std::size_t slot = 0; slot < outputs.size(); ++slot) {
    if (const std::optional<Value>& output = outputs[slot])
      take_axes_from(output->shape, tensors[first_output + slot], c);
  }
  if (const auto open = std::ranges::find(c.shape, 0); open != c.shape.end())
    reject("the axis {} of {} is no extent of a tensor, and no attribute",
           op.info().axes[open - c.shape.begin()], op.info().name);
  c.dtype = usual.dtype;
  op.canonicalize(c);
  std::vector<Value> values;
  for (const std::optional<Value>& output : outputs) {
    const TensorSpec spec = op.tensors(c)[first_output + values.size()];
    // The model's further axes stay, as they do through a norm.
    Shape kept = builder[inputs.front()].shape;
    if (!kept.empty()) kept.back() = spec.shape.back();
    usual.shape = element_count(kept) == spec.size() && kept.size() > spec.shape.size() ? kept : spec.shape;
    if (element_count(values.emplace_back(output.value_or(usual)).shape) != spec.size())
      reject("{} would give {}, and the model has {}", op.info().name, shape_text(spec.shape),
             shape_text(values.back().shape));
  }
  return builder.add_reshaping(std::move(c), inputs, std::move(values));
}

}  // namespace fuselab
