#include "harness/model/layout_choice.h"

#include <fmt/format.h>

#include <tuple>
#include <utility>

#include "harness/model/host_evaluation.h"

namespace fuselab {
namespace {

constexpr std::size_t kImageRank = 4;

Layout other_layout(Layout layout) { return layout == Layout::nchw ? Layout::nhwc : Layout::nchw; }
const char* layout_name(Layout layout) { return layout == Layout::nchw ? "nchw" : "nhwc"; }
bool is_convolution(const Node& node) { return node.is("conv") || node.is("depthwise"); }

Shape permuted_image(const Shape& shape, const Shape& order) {
  return element_count(shape) == 1 && shape.size() < kImageRank
             ? shape
             : permute(with_rank(shape, kImageRank), order);
}

Case case_in(Case c, Layout layout) {
  c.shape = permuted_image(c.shape, order_into(layout));
  if (c.fields.contains("layout")) c.fields.at("layout") = std::string(layout_name(layout));
  if (c.fields.contains("rhs_shape") && !c.extents("rhs_shape").empty())
    c.fields.at("rhs_shape") = permuted_image(c.extents("rhs_shape"), order_into(layout));
  return c;
}

class LayoutChooser {
 public:
  LayoutChooser(Graph& graph, const LayoutPreference& prefers_other)
      : graph_(graph), uses_(graph), nodes_(std::exchange(graph.nodes, {})), prefers_other_(prefers_other) {}

  void run() {
    for (Node node : nodes_) {
      for (ValueId& input : node.inputs) input = current(input);
      if (node.is_host_op("transpose")) {
        add_transpose(std::move(node));
      } else if (const std::optional<Layout> layout = new_layout(node)) {
        add_in(*layout, std::move(node));
      } else {
        graph_.nodes.push_back(std::move(node));
      }
    }
    for (auto& [name, value] : graph_.outputs) value = current(value);
    remove_unread_nodes(graph_);
  }

 private:
  ValueId current(ValueId value) const { return replaced_.contains(value) ? replaced_.at(value) : value; }

  // The layout in which one of its inputs was computed, if that input was then transposed.
  std::optional<Layout> layout_of_inputs(const Node& node) const {
    for (const ValueId input : node.inputs) {
      for (const Layout layout : {Layout::nhwc, Layout::nchw}) {
        if (origins_.contains(input) && origins_.at(input).second == order_into(other_layout(layout)))
          return layout;
      }
    }
    return std::nullopt;
  }

  std::optional<Layout> new_layout(const Node& node) const {
    const ValueId output = node.outputs.front();
    const Shape& shape = graph_.values[output].shape;
    if (shape.size() != kImageRank || node.guard) return std::nullopt;
    std::optional<Layout> layout = layout_of_inputs(node);
    if (node.host_op && node.host_op->permuted) {
      // A pad stays next to the convolution that will take it in.
      const std::vector<std::size_t>& readers = uses_.readers[output];
      if (node.host_op->zeros && readers.size() == 1 && is_convolution(nodes_[readers.front()]))
        layout = new_layout(nodes_[readers.front()]);
      const auto is_image = [&](ValueId input) { return graph_.values[input].shape.size() == kImageRank; };
      const bool can =
          layout && std::ranges::any_of(node.inputs, is_image) &&
          node.host_op->permuted(order_into(*layout)).shape == permute(shape, order_into(*layout));
      return can ? layout : std::nullopt;
    }
    if (!node.c) return std::nullopt;
    bool is_usual = true;
    if (is_convolution(node) || node.is("batch_norm")) {
      const Layout other = other_layout(layout_of(*node.c));
      is_usual = is_convolution(node) ? other == Layout::nhwc : layout == other;
      layout = other;
    } else if (!node.is("elementwise") && !node.is("activation")) {
      layout.reset();
    }
    return layout && prefers_other_(*node.c, case_in(*node.c, *layout), is_usual) ? layout : std::nullopt;
  }

  // Where two transposes follow each other, one does for both, or none.
  void add_transpose(Node node) {
    const ValueId output = node.outputs.front();
    const auto is_alike = [&](ValueId value) {
      return graph_.values[value].dtype == graph_.values[output].dtype &&
             graph_.values[value].quantization == graph_.values[output].quantization;
    };
    ValueId& input = node.inputs.front();
    Shape order = node.host_op.value().order;
    // Weights may be seen with another shape than their own.
    const bool is_plain = is_alike(input) && graph_.values[input].shape ==
                                                 permute(graph_.values[output].shape, inverse_order(order));
    if (is_plain && origins_.contains(input)) {
      order = permute(origins_.at(input).second, order);
      input = origins_.at(input).first;
      node.host_op = transpose_op(graph_.values[input].shape, order);
    }
    if (is_plain && std::ranges::is_sorted(order)) {
      replaced_[output] = input;
    } else if (graph_.values[input].constant) {
      fold_constants(node, graph_);
    } else {
      if (is_plain) origins_[output] = {input, order};
      graph_.nodes.push_back(std::move(node));
    }
  }

  ValueId add_permuted_value(ValueId like, const Shape& shape) {
    const Value& value = graph_.values[like];
    return graph_.add({value.name, shape, value.dtype, value.quantization, {}, value.type});
  }

  // `seen_as` is the shape that the reader takes it for.
  ValueId transposed(ValueId value, const Shape& seen_as, Layout layout) {
    const auto [known, is_new] = transposes_.try_emplace({value, seen_as, layout});
    if (!is_new) return known->second;
    HostOp transpose = transpose_op(with_rank(seen_as, kImageRank), order_into(layout));
    const ValueId made = add_permuted_value(value, transpose.shape);
    add_transpose({fmt::format("{} to {}", graph_.values[value].name, layout_name(layout)),
                   "Transpose",
                   {value},
                   {made},
                   std::nullopt,
                   std::move(transpose)});
    return known->second = current(made);
  }

  void add_in(Layout layout, Node node) {
    const bool has_vectors = node.c && node.c->fields.contains("layout");
    const std::vector<TensorSpec> specs =
        has_vectors ? node.c->op->tensors(*node.c) : std::vector<TensorSpec>{};
    for (std::size_t slot = 0; slot < node.inputs.size(); ++slot) {
      ValueId& input = node.inputs[slot];
      if (input == kAbsent) continue;
      const Shape shape = has_vectors ? specs[slot].shape : graph_.values[input].shape;
      if (has_vectors ? shape.size() > 1 : element_count(shape) > 1 || shape.size() == kImageRank)
        input = transposed(input, shape, layout);
    }
    const ValueId output = node.outputs.front();
    const Shape shape = permute(graph_.values[output].shape, order_into(layout));
    const ValueId made = node.outputs.front() = add_permuted_value(output, shape);
    if (node.c) {
      node.c = case_in(*node.c, layout);
      complete_case(node, graph_);
    } else {
      node.host_op = node.host_op.value().permuted(order_into(layout));
    }
    const Layout own = other_layout(layout);
    const std::string name = fmt::format("{} to {}", node.name, layout_name(own));
    graph_.nodes.push_back(std::move(node));
    add_transpose({name, "Transpose", {made}, {output}, std::nullopt, transpose_op(shape, order_into(own))});
  }

  Graph& graph_;
  const Uses uses_;
  const std::vector<Node> nodes_;
  const LayoutPreference& prefers_other_;
  // For the result of a transpose: its input and its order.
  std::map<ValueId, std::pair<ValueId, Shape>> origins_;
  // For the result of transposes that cancel: the value that it is.
  std::map<ValueId, ValueId> replaced_;
  std::map<std::tuple<ValueId, Shape, Layout>, ValueId> transposes_;
};

}  // namespace

void choose_layouts(Graph& graph, const LayoutPreference& prefers_other) {
  LayoutChooser(graph, prefers_other).run();
}

}  // namespace fuselab
