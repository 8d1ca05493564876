// ONNX's LSTM and GRU, unrolled into products and activations.
#include <algorithm>
#include <array>

#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

// Each step takes some twenty nodes.
constexpr std::int64_t kMostRecurrentSteps = 512;

// One direction of a layer.
class RecurrentCell {
 public:
  RecurrentCell(OnnxNode& node, std::int64_t direction)
      : builder_(node.builder),
        size_(node.shape(2)[2]),
        resets_late_(node.whole("linear_before_reset", 0) != 0) {
    const std::int64_t rows = node.shape(2)[1];
    const auto own_part = [&](std::size_t input, const Shape& shape) {
      const ValueId part = node.has(input)
                               ? add_slice(builder_, node.input(input), 0, direction, direction + 1)
                               : add_broadcast(builder_, builder_.number_like(node.input(0), 0), shape);
      return builder_.reshape(part, shape);
    };
    const ValueIds biases = add_split(builder_, own_part(3, {2 * rows}), 0, {rows, rows});
    of_inputs_ = dense(node.input(0), own_part(1, {rows, node.shape()[2]}), biases[0]);
    weights_ = own_part(2, {rows, size_});
    bias_ = biases[1];
    states_ = {own_part(5, {node.shape()[1], size_}), own_part(6, {node.shape()[1], size_})};
  }

  // The hidden state, and an LSTM's cell.
  const std::array<ValueId, 2>& states() const { return states_; }

  // The gates are in the order input, output, forget and cell.
  void lstm_step(std::int64_t step) {
    auto& [hidden, cell] = states_;
    const ValueId sums = builder_.combine("add", inputs_at(step), dense(hidden, weights_, bias_));
    const ValueId open = builder_.activate(gates(sums, 0, 3), {ActivationType::logistic});
    const ValueId kept = builder_.combine("mul", gates(open, 2, 3), cell);
    const ValueId fresh = squashed(gates(sums, 3, 4));
    cell = builder_.combine("add", kept, builder_.combine("mul", gates(open, 0, 1), fresh));
    const ValueId shown = squashed(cell);
    hidden = builder_.combine("mul", gates(open, 1, 2), shown);
  }

  // The gates are in the order update, reset and hidden.
  void gru_step(std::int64_t step) {
    ValueId& hidden = states_[0];
    if (gate_weights_.empty()) {
      gate_weights_ = add_split(builder_, weights_, 0, {2 * size_, size_});
      gate_biases_ = add_split(builder_, bias_, 0, {2 * size_, size_});
    }
    const ValueIds inputs = add_split(builder_, inputs_at(step), 1, {2 * size_, size_});
    const ValueId open = builder_.activate(
        builder_.combine("add", inputs[0], dense(hidden, gate_weights_[0], gate_biases_[0])),
        {ActivationType::logistic});
    const ValueId reset = gates(open, 1, 2);
    const ValueId past = dense(resets_late_ ? hidden : builder_.combine("mul", reset, hidden),
                               gate_weights_[1], gate_biases_[1]);
    const ValueId fresh = squashed(
        builder_.combine("add", inputs[1], resets_late_ ? builder_.combine("mul", reset, past) : past));
    const ValueId change = builder_.combine("sub", hidden, fresh);
    hidden = builder_.combine("add", fresh, builder_.combine("mul", gates(open, 0, 1), change));
  }

 private:
  ValueId dense(ValueId input, ValueId weights, ValueId bias) {
    return builder_.combine("add", add_matmul(builder_, input, weights, false, true), bias);
  }
  ValueId inputs_at(std::int64_t step) {
    const Shape shape = builder_[of_inputs_].shape;
    return builder_.reshape(add_slice(builder_, of_inputs_, 0, step, step + 1), {shape[1], shape[2]});
  }
  ValueId gates(ValueId all, std::int64_t begin, std::int64_t end) {
    return add_slice(builder_, all, 1, begin * size_, end * size_);
  }
  ValueId squashed(ValueId value) { return builder_.activate(value, {ActivationType::tanh, 1, 1}); }

  GraphBuilder& builder_;
  std::int64_t size_;
  bool resets_late_;
  // What the inputs add to the gates, for all steps.
  ValueId of_inputs_ = kAbsent;
  ValueId weights_ = kAbsent;
  ValueId bias_ = kAbsent;
  ValueIds gate_weights_;
  ValueIds gate_biases_;
  std::array<ValueId, 2> states_{};
};

void require_usual_form(OnnxNode& node) {
  using onnx::AttributeProto;
  node.require_floats();
  const Names usual = node.op == "LSTM" ? Names{"sigmoid", "tanh", "tanh"} : Names{"sigmoid", "tanh"};
  const AttributeProto* stated = node.find("activations", AttributeProto::STRINGS);
  for (int index = 0; stated != nullptr && index < stated->strings_size(); ++index) {
    if (to_lower(stated->strings(index)) != usual[index % usual.size()])
      throw UnknownForm("with the attribute activations");
  }
  // The usual activations have no constants.
  node.asked.insert({"activation_alpha", "activation_beta", "hidden_size", "output_sequence"});
  if (node.find("clip", AttributeProto::FLOAT) != nullptr) throw UnknownForm("with the attribute clip");
  for (const std::string name : {"layout", "input_forget"}) {
    if (node.whole(name, 0) != 0) throw UnknownForm("with the attribute " + name);
  }
  if (node.has(7)) throw UnknownForm("with peepholes");
  if (node.shape().size() != 3 || node.shape(2).size() != 3 ||
      node.shape(2)[1] != std::ssize(usual) * node.shape(2)[2] + node.shape(2)[2])
    reject("its input and its weights need three axes, and a row for each unit of each gate");
  require_elements(node.builder[node.input(0)]);
  const std::int64_t steps = node.shape()[0];
  if (steps > kMostRecurrentSteps) throw UnknownForm(fmt::format("with over {} steps", kMostRecurrentSteps));
  const Shape lengths = node.wholes_from(4, "sequence_lens").value_or(Shape{});
  if (std::ranges::count(lengths, steps) != std::ssize(lengths))
    throw UnknownForm("with sequences that end early");
}

ValueIds translate_recurrent(OnnxNode& node) {
  require_usual_form(node);
  GraphBuilder& builder = node.builder;
  const std::size_t mode = node.choice("direction", {"forward", "reverse", "bidirectional"});
  const std::int64_t steps = node.shape()[0];
  const Shape state{1, node.shape()[1], node.shape(2)[2]};
  const auto joined_parts = [&](const ValueIds& parts, std::int64_t axis) {
    return parts.size() == 1 ? parts[0] : builder.add_host_op(concat_op(builder.shapes(parts), axis), parts);
  };
  // For each direction: all hidden states, the last one, and the last cell.
  std::array<ValueIds, 3> outputs;
  for (std::int64_t direction = 0; direction < (mode == 2 ? 2 : 1); ++direction) {
    RecurrentCell cell(node, direction);
    ValueIds sequence(steps);
    for (const std::int64_t step :
         mode == 1 || direction == 1 ? counting(steps - 1, -1, -1) : counting(0, steps)) {
      node.op == "LSTM" ? cell.lstm_step(step) : cell.gru_step(step);
      sequence[step] = builder.reshape(cell.states()[0], with_rank(state, 4));
    }
    outputs[0].push_back(joined_parts(sequence, 0));
    for (const std::size_t index : {0, 1})
      outputs.at(index + 1).push_back(builder.reshape(cell.states().at(index), state));
  }
  return {joined_parts(outputs[0], 1), joined_parts(outputs[1], 0), joined_parts(outputs[2], 0)};
}

}  // namespace

Translations onnx_recurrent_layers() { return {{"LSTM", translate_recurrent}, {"GRU", translate_recurrent}}; }

}  // namespace fuselab
