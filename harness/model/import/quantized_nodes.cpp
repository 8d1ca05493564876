#include "harness/model/import/quantized_nodes.h"

#include <utility>

namespace fuselab {
namespace {

// A float that came from an 8-bit value is within this many steps of it.
constexpr double kWholeSteps = 0.01;

class NodeQuantizer {
 public:
  explicit NodeQuantizer(Graph& graph) : graph_(graph), uses_(graph) {}

  void run() {
    for (std::size_t position = 0; position < graph_.nodes.size(); ++position) {
      const std::size_t values = graph_.values.size();
      try {
        if (graph_.nodes[position].host_op) quantize_host_op(position);
        if (graph_.nodes[position].c && is_float(graph_.nodes[position].c->dtype)) quantize(position);
      } catch (const CaseError&) {
        // It stays a float node between the model's own conversions.
        graph_.values.resize(values);
      }
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.outputs.empty(); });
  }

 private:
  bool converts(const std::optional<std::size_t>& position, std::string_view name) const {
    return position && graph_.nodes[*position].is_host_op(name);
  }

  std::optional<std::size_t> only_reader(std::size_t position) const {
    const ValueId value = graph_.nodes[position].outputs.front();
    return uses_.readers[value].size() == 1 && !uses_.is_output[value]
               ? std::optional(uses_.readers[value].front())
               : std::nullopt;
  }

  // Per-channel scales run along the first axis. With `exact`, throws unless every value is a whole step.
  ValueId stored_constant(ValueId real, DType type, const Quantization& quantization, bool exact) {
    Value value = graph_.values[real];
    Reals steps = value.constant->values();
    const std::size_t channels = quantization.scales.size();
    if (steps.size() % channels != 0) throw CaseError("", "its scales are not for its first axis");
    for (std::size_t index = 0; index < steps.size(); ++index) {
      steps[index] =
          steps[index] / quantization.scales[index / (steps.size() / channels)] + quantization.zero_point;
      if (!(std::abs(steps[index] - nearest(steps[index], type)) <= (exact ? kWholeSteps : 0.5)))
        throw CaseError("", "it does not fit");
    }
    return graph_.add({value.name, value.shape, type,
                       is_quantized(type) ? std::optional(quantization) : std::nullopt,
                       std::make_shared<Tensor>(type, steps)});
  }

  ValueId stored_input(ValueId real, DType type) {
    if (converts(uses_.producer[real], "dequantize"))
      return graph_.nodes[*uses_.producer[real]].inputs.front();
    if (!graph_.values[real].as_stored) throw CaseError("", "it was never 8-bit");
    auto [own_type, quantization] = *graph_.values[real].as_stored;
    // The operators take weights of their input's type, or signed ones with a scale for each channel.
    if (quantization.scales.size() > 1)
      return stored_constant(real, DType::qasymm8_signed, {quantization.scales, 0}, true);
    quantization.zero_point += static_cast<std::int32_t>(traits(type).lowest - traits(own_type).lowest);
    return stored_constant(real, type, quantization, true);
  }

  static HostOp between_conversions(const HostOp& inner, const std::vector<HostOp>& before,
                                    const HostOp& after) {
    HostOp whole = inner;
    whole.only_moves = whole.is_pointwise = false;
    whole.order.clear();
    if (whole.name == "transpose") whole.name = "requantize";
    whole.compute = [=](std::vector<Reals> inputs) {
      for (std::size_t input = 0; input < inputs.size(); ++input)
        inputs[input] = before[input].compute({inputs[input]});
      return after.compute({inner.compute(inputs)});
    };
    // A conversion with one scale works in any layout.
    if (inner.permuted)
      whole.permuted = [=](const Shape& order) {
        return between_conversions(inner.permuted(order), before, after);
      };
    return whole;
  }

  void quantize_host_op(std::size_t position) {
    Node& node = graph_.nodes[position];
    const auto is_dequantized = [&](ValueId input) { return converts(uses_.producer[input], "dequantize"); };
    if (node.outputs.empty() || node.guard || !std::ranges::all_of(node.inputs, is_dequantized)) return;
    const std::optional<std::size_t> last = only_reader(position);
    if (!last || !converts(last, "quantize") || !graph_.nodes[*last].host_op.value().permuted) return;
    Node& quantizer = graph_.nodes[*last];
    const Value& result = graph_.values[quantizer.outputs.front()];
    std::vector<HostOp> before;
    bool keeps_values = node.host_op.value().only_moves;
    for (ValueId& input : node.inputs) {
      const Node& dequantizer = graph_.nodes[uses_.producer[input].value()];
      before.push_back(dequantizer.host_op.value());
      input = dequantizer.inputs.front();
      keeps_values &= graph_.values[input].dtype == result.dtype &&
                      graph_.values[input].quantization == result.quantization;
    }
    if (!keeps_values)
      node.host_op = between_conversions(node.host_op.value(), before, quantizer.host_op.value());
    node.outputs = std::exchange(quantizer.outputs, {});
  }

  void quantize(std::size_t position) {
    const std::size_t next = only_reader(position).value_or(position);
    const bool is_clamped = next != position && graph_.nodes[next].is("activation") &&
                            graph_.nodes[next].c.value().activation.only_clamps();
    const std::optional<std::size_t> last = only_reader(is_clamped ? next : position);
    if (!last || !converts(last, "quantize")) return;
    const ValueId result = graph_.nodes[*last].outputs.front();
    if (!graph_.values[result].quantization) return;
    const DType type = graph_.values[result].dtype;

    Node node = graph_.nodes[position];
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      ValueId& input = node.inputs[slot];
      if (input == kAbsent) continue;
      if (node.c->op->info().tensors[slot].name != "bias") {
        input = stored_input(input, type);
        continue;
      }
      if (!graph_.values[input].constant) throw CaseError("", "its bias is not a constant");
      Quantization of_sum{graph_.values[node.inputs[1]].quantization.value().scales, 0};
      for (float& scale : of_sum.scales) scale *= graph_.values[node.inputs[0]].quantization.value().scale();
      // Rounding the bias must not move a result by more than half of its step.
      input = stored_constant(
          input, DType::s32, of_sum,
          std::ranges::max(of_sum.scales) > graph_.values[result].quantization.value().scale());
    }
    // Clamping and then rounding is rounding and then clamping, so the clamp's input can be 8-bit too.
    Value between = graph_.values[result];
    between.name = graph_.values[node.outputs.front()].name;
    node.outputs = {is_clamped ? graph_.add(between) : result};
    complete_case(node, graph_);
    if (is_clamped) {
      Node activation = graph_.nodes[next];
      activation.inputs = node.outputs;
      activation.outputs = {result};
      complete_case(activation, graph_);
      graph_.nodes[next] = std::move(activation);
    }
    graph_.nodes[position] = std::move(node);
    // It is erased at the end, so that no position changes meanwhile.
    graph_.nodes[*last].outputs.clear();
  }

  Graph& graph_;
  const Uses uses_;
};

}  // namespace

void quantize_nodes(Graph& graph) { NodeQuantizer(graph).run(); }

}  // namespace fuselab
