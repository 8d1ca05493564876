#include "harness/model/import/layers.h"

#include "reference/registry.h"

namespace fuselab {
namespace {

Case formula_case(std::string_view op, Shape axes) {
  Case c = default_case(operator_named(op));
  c.shape = std::move(axes);
  return c;
}

// Such as kernel_h and kernel_w.
void set_pair(Case& c, const std::string& name, const Shape& values) {
  c.fields.at(name + "_h") = values.at(0);
  c.fields.at(name + "_w") = values.at(1);
}

void set_pads(Case& c, const Shape& pads) {
  for (std::size_t side = 0; const char* name : {"pad_top", "pad_bottom", "pad_left", "pad_right"})
    c.fields.at(name) = pads.at(side++);
}

Shape part_of(const Shape& shape, std::size_t begin, std::size_t end) {
  return {shape.begin() + static_cast<std::ptrdiff_t>(begin),
          shape.begin() + static_cast<std::ptrdiff_t>(end)};
}

Shape joined(Shape one, const Shape& other) {
  one.insert(one.end(), other.begin(), other.end());
  return one;
}

// The 8-bit value that an ONNX model has just turned into these floats.
std::optional<ValueId> source_in_8_bits(const Graph& graph, ValueId real) {
  const auto found = std::ranges::find_if(graph.nodes, [&](const Node& node) {
    return node.is_host_op("dequantize") && node.outputs[0] == real;
  });
  return found != graph.nodes.end() ? std::optional(found->inputs[0]) : std::nullopt;
}

// The pools cannot change a scale, and a depthwise whose weights are all alike can.
ValueId add_mean_as_depthwise(GraphBuilder& builder, ValueId input, const Pooling& pooling,
                              const Value& result) {
  Case c = default_case(operator_named("depthwise"));
  c.fields["layout"] = std::string(pooling.layout == Layout::nchw ? "nchw" : "nhwc");
  c.fields["stride"] = pooling.stride;
  c.fields["dilation"] = pooling.dilation;
  c.fields["padding"] = pooling.pads;
  const std::int64_t channels = Image::of(builder[input].shape, pooling.layout).c;
  const Quantization share{{1 / static_cast<float>(element_count(pooling.size))}, 0};
  Value weights = builder.like(input);
  weights.shape = pooling.layout == Layout::nchw ? joined({channels, 1}, pooling.size)
                                                 : joined(joined({1}, pooling.size), {channels});
  if (is_float(weights.dtype)) {
    weights.as_stored = std::make_shared<std::pair<DType, Quantization>>(DType::qasymm8_signed, share);
  } else {
    weights.quantization = share;
  }
  const ValueId id = builder.add_value(weights);
  builder[id].constant = std::make_shared<Tensor>(
      weights.dtype, Reals(element_count(weights.shape), is_float(weights.dtype) ? share.scale() : 1));
  return builder.add_operator(std::move(c), {input, id}, {result}).front();
}

// In NHWC, whatever the layout of its input.
ValueId add_pool_kernel(GraphBuilder& builder, ValueId input, const Pooling& pooling, const Image& to) {
  const Image from = Image::of(builder[input].shape, pooling.layout);
  Case c = formula_case(pooling.is_max ? "max_pool" : "average_pool", {from.n, from.h, from.w, from.c});
  set_pair(c, "kernel", pooling.size);
  set_pair(c, "stride", pooling.stride);
  set_pads(c, pooling.pads);
  if (!pooling.is_max) c.fields.at("count_include_pad") = pooling.counts_padding;
  if (pooling.layout == Layout::nchw) input = builder.transpose(input, order_into(Layout::nhwc));
  return builder.add_reshaping(c, {input}, Shape{to.n, to.h, to.w, to.c});
}

// Whether a kernel's mean or maximum of it is the model's. ONNX truncates a mean of integers.
bool has_pool_kernel(const Value& value, bool is_max) {
  return is_float(value.dtype) ||
         (is_max ? traits(value.dtype).bytes == 1 : value.quantization && value.type == nullptr);
}

}  // namespace

ValueId add_pool(GraphBuilder& builder, ValueId input, const Pooling& pooling,
                 const std::optional<Value>& result) {
  // The 8-bit kernels' sums stay exact up to this many values.
  constexpr std::int64_t kLargestWindow = 1 << 16;
  const Value value = builder[input];
  HostOp on_host = pool_op(value.shape, pooling);
  const Image from = Image::of(value.shape, pooling.layout);
  const Image to = Image::of(on_host.shape, pooling.layout);
  // A last window that hangs over is one with more padding.
  Pooling padded = pooling;
  Shape& pads = padded.pads;
  pads[1] = std::max(pads[1], (to.h - 1) * pooling.stride[0] + pooling.size[0] - from.h - pads[0]);
  pads[3] = std::max(pads[3], (to.w - 1) * pooling.stride[1] + pooling.size[1] - from.w - pads[2]);
  const std::optional<ValueId> stored = source_in_8_bits(builder.graph(), input);
  const bool rescales = !pooling.is_max && (stored || (result && result->quantization != value.quantization));
  const bool pads_differ = pooling.counts_padding ? pads != pooling.pads : rescales && pads != Shape(4);
  if (!has_pool_kernel(value, pooling.is_max) || pooling.dilation != Shape{1, 1} || pads_differ ||
      ((stored || !is_float(value.dtype)) && element_count(pooling.size) > kLargestWindow))
    return builder.add_host_op(std::move(on_host), {input}, result);
  if (rescales) return add_mean_as_depthwise(builder, input, pooling, result.value_or(builder.like(input)));
  ValueId made = add_pool_kernel(builder, stored.value_or(input), padded, to);
  if (stored) {
    // The largest stored value stands for the largest real one.
    const Quantization own = builder[made].quantization.value();
    made =
        builder.add_host_op(dequantize_op(builder[made].shape, scaling_of(own)), {made}, builder.like(input));
  }
  return pooling.layout == Layout::nchw ? builder.transpose(made, order_into(Layout::nchw)) : made;
}

ValueId add_reduction(GraphBuilder& builder, const std::string& name, ValueId input, const Shape& axes,
                      bool keeps_axes, Layout layout, const std::optional<Value>& result) {
  const Shape from = builder[input].shape;
  require_elements(builder[input]);
  HostOp on_host = reduce_op(name, from, axes, keeps_axes);
  std::set<std::size_t> reduced;
  for (const std::int64_t axis : axes) reduced.insert(axis_of(axis, from.size()));
  const std::size_t height = layout == Layout::nchw ? 2 : 1;
  if ((name != "mean" && name != "max") || from.size() != 4 || reduced != std::set{height, height + 1})
    return builder.add_host_op(std::move(on_host), {input}, result);
  return builder.reshape(
      add_pool(builder, input, {name == "max", layout, {from[height], from[height + 1]}}, result),
      on_host.shape);
}

ValueId add_softmax(GraphBuilder& builder, ValueId input, std::size_t first, std::size_t last, float scale) {
  const Shape from = builder[input].shape;
  require_elements(builder[input]);
  const Shape axes = counting(0, std::ssize(from));
  const Shape order = joined(joined(part_of(axes, 0, first), part_of(axes, last + 1, from.size())),
                             part_of(axes, first, last + 1));
  const std::int64_t length = element_count(part_of(from, first, last + 1));
  Case c = formula_case("softmax", {element_count(from) / length, length});
  c.fields.at("scale") = number_field(scale);
  return builder.transpose(builder.add_reshaping(c, {builder.transpose(input, order)}, permute(from, order)),
                           inverse_order(order));
}

ValueId add_log_softmax(GraphBuilder& builder, ValueId input, const Shape& axes) {
  const auto reduced = [&](const char* name, ValueId value) {
    return builder.add_host_op(reduce_op(name, builder[value].shape, axes, true), {value});
  };
  const ValueId shifted = builder.combine("sub", input, reduced("max", input));
  return builder.combine("sub", shifted,
                         builder.apply("log", {reduced("sum", builder.apply("exp", {shifted}))}));
}

ValueId add_norm(GraphBuilder& builder, const char* op, ValueId input, std::size_t first, float epsilon,
                 ValueId gamma, ValueId beta) {
  const Shape from = builder[input].shape;
  const Shape row = part_of(from, first, from.size());
  Case c = formula_case(op, {element_count(part_of(from, 0, first)), element_count(row)});
  c.fields.at("epsilon") = number_field(epsilon);
  const auto is_row = [&](ValueId value) {
    return value == kAbsent || with_rank(builder[value].shape, from.size()) == with_rank(row, from.size());
  };
  if (is_row(gamma) && is_row(beta))
    return builder.add_reshaping(c, beta == kAbsent ? ValueIds{input, gamma} : ValueIds{input, gamma, beta},
                                 from);
  ValueId made = builder.add_reshaping(c, {input}, from);
  if (gamma != kAbsent) made = builder.combine("mul", made, gamma);
  return beta != kAbsent ? builder.combine("add", made, beta) : made;
}

ValueId add_matmul(GraphBuilder& builder, ValueId left, ValueId right, bool transposes_left,
                   bool transposes_right) {
  for (const ValueId side : {left, right}) {
    require_elements(builder[side]);
    if (builder[side].shape.empty()) reject("it cannot multiply scalars");
  }
  const bool has_rows = builder[left].shape.size() > 1;
  const bool has_columns = builder[right].shape.size() > 1;
  const Shape one = with_rank(builder[left].shape, 2);
  const Shape other = has_columns ? builder[right].shape : joined(builder[right].shape, {1});
  const std::int64_t rows = extent_from_last(one, transposes_left ? 0 : 1);
  const std::int64_t depth = extent_from_last(one, transposes_left ? 1 : 0);
  const std::int64_t columns = extent_from_last(other, transposes_right ? 1 : 0);
  if (depth != extent_from_last(other, transposes_right ? 0 : 1))
    reject("{} and {} cannot be multiplied", shape_text(one), shape_text(other));
  const Shape batch = common_shape({part_of(one, 0, one.size() - 2), part_of(other, 0, other.size() - 2)});
  const Shape to = joined(joined(batch, Shape(has_rows ? 1 : 0, rows)), Shape(has_columns ? 1 : 0, columns));
  // With one right side for all, the batch is only more rows.
  const bool is_shared = element_count(other) == depth * columns && !transposes_left;
  if (is_shared && builder[right].constant) {
    Case c = default_case(operator_named("fully_connected"));
    c.shape = {element_count(one) / depth, depth};
    const ValueId weights = transposes_right
                                ? builder.reshape(right, {columns, depth})
                                : builder.transpose(builder.reshape(right, {depth, columns}), {1, 0});
    return builder.add_reshaping(c, {left, weights}, to);
  }
  const auto batched = [&](ValueId side, const Shape& shape) {
    const Shape whole = joined(batch, part_of(shape, shape.size() - 2, shape.size()));
    return is_shared ? side : add_broadcast(builder, builder.reshape(side, shape), whole);
  };
  const ValueIds sides{batched(left, one), batched(right, other)};
  Case c = formula_case("matmul", is_shared ? Shape{1, element_count(one) / depth, columns, depth}
                                            : Shape{element_count(batch), rows, columns, depth});
  c.fields.at("transpose_a") = transposes_left;
  c.fields.at("transpose_b") = transposes_right;
  return builder.add_reshaping(c, sides, to);
}

ValueId add_transposed_conv(GraphBuilder& builder, ValueId input, ValueId weights, ValueId bias,
                            const Upsampling& upsampling) {
  const Shape from = builder[input].shape;
  const Shape filters = builder[weights].shape;
  if (from.size() != 4 || filters.size() != 4 || from[3] != filters[3] ||
      std::ranges::min(upsampling.extents) < 1)
    reject("weights of {} do not make {} pixels of {}", shape_text(filters), shape_text(upsampling.extents),
           shape_text(from));
  Case c = formula_case("transposed_conv", joined(from, {filters[0]}));
  Shape pads;
  Shape added;
  for (const std::size_t axis : {0, 1}) {
    const std::int64_t full = (from[axis + 1] - 1) * upsampling.stride[axis] +
                              (filters[axis + 1] - 1) * upsampling.dilation[axis] + 1;
    const std::int64_t after = full - upsampling.before[axis] - upsampling.extents[axis];
    pads.insert(pads.end(), {upsampling.before[axis], std::max<std::int64_t>(after, 0)});
    added.push_back(std::max<std::int64_t>(-after, 0));
  }
  set_pair(c, "kernel", {filters[1], filters[2]});
  set_pair(c, "stride", upsampling.stride);
  set_pair(c, "dilation", upsampling.dilation);
  set_pair(c, "output_pad", added);
  set_pads(c, pads);
  return builder.add_reshaping(c, {input, weights, bias},
                               Shape{from[0], upsampling.extents[0], upsampling.extents[1], filters[0]});
}

ValueId add_depth_to_space(GraphBuilder& builder, ValueId input, Layout layout, std::int64_t block,
                           bool is_reversed, bool is_channel_first) {
  const Shape from = builder[input].shape;
  require_elements(builder[input]);
  if (from.size() != 4 || block < 1 || block > 1 << 15)
    reject("{} has no blocks of {}", shape_text(from), block);
  const Image image = Image::of(from, layout);
  const Image deep =
      is_reversed ? Image{image.n, image.h / block, image.w / block, image.c * block * block, layout} : image;
  const Image wide{deep.n, deep.h * block, deep.w * block, deep.c / (block * block), layout};
  // Both images have these six axes, each in its own order.
  enum Part : std::uint8_t { n, h, w, c, y, x };
  const Shape extents{deep.n, deep.h, deep.w, wide.c, block, block};
  const Shape depth = is_channel_first ? Shape{c, y, x} : Shape{y, x, c};
  Shape own = layout == Layout::nchw ? joined(joined({n}, depth), {h, w}) : joined({n, h, w}, depth);
  Shape other = layout == Layout::nchw ? Shape{n, c, h, y, w, x} : Shape{n, h, y, w, x, c};
  if (is_reversed) std::swap(own, other);
  const ValueId parted = builder.reshape(input, permute(extents, own));
  return builder.reshape(builder.transpose(parted, permute(inverse_order(own), other)),
                         (is_reversed ? deep : wide).shape());
}

Shape sliced(std::int64_t extent, std::int64_t begin, std::int64_t end, std::int64_t step) {
  if (step == 0) reject("a step cannot be 0");
  const auto within = [&](std::int64_t at, std::int64_t least) {
    return std::min(std::max(at < 0 ? at + extent : at, least), step < 0 ? extent - 1 : extent);
  };
  return counting(within(begin, 0), within(end, step < 0 ? -1 : 0), step);
}

ValueId add_slice(GraphBuilder& builder, ValueId input, std::int64_t axis, std::int64_t begin,
                  std::int64_t end, std::int64_t step) {
  const Shape from = builder[input].shape;
  const std::int64_t extent = from[axis_of(axis, from.size())];
  const Shape positions = sliced(extent, begin, end, step);
  return step == 1 && std::ssize(positions) == extent
             ? input
             : builder.add_host_op(take_op(from, axis, positions), {input});
}

ValueIds add_split(GraphBuilder& builder, ValueId input, std::int64_t axis, const Shape& sizes) {
  ValueIds made;
  for (std::int64_t begin = 0; const std::int64_t size : sizes) {
    made.push_back(add_slice(builder, input, axis, begin, begin + size));
    begin += size;
  }
  return made;
}

void draw_within(GraphBuilder& builder, ValueId value, const Range& numbers) {
  const std::vector<Node>& nodes = builder.graph().nodes;
  for (std::size_t position = nodes.size(); position-- > 0;) {
    const Node& node = nodes[position];
    if (node.outputs[0] == value && node.host_op && (node.host_op->only_moves || node.is_host_op("cast")))
      value = node.inputs[0];
  }
  const Range both = builder[value].drawn_from.value_or(Range{}).within(numbers);
  if (both.low <= both.high) builder[value].drawn_from = both;
}

ValueId add_indexing(GraphBuilder& builder, HostOp host_op, const ValueIds& inputs, const Shape& extents) {
  const ValueId positions = inputs.at(1);
  if (is_float(builder[positions].dtype)) reject("its indices must be integers");
  const auto require_inside = [extents](const Reals& stated) {
    for (std::size_t index = 0; index < stated.size(); ++index) {
      const auto extent = static_cast<double>(extents[index % extents.size()]);
      if (stated[index] >= extent || -stated[index] > extent)
        reject("an axis of {} has no position {}", extent, stated[index]);
    }
  };
  if (builder[positions].constant) require_inside(builder[positions].constant->values());
  const ValueId made = builder.add_host_op(std::move(host_op), inputs);
  if (builder[positions].constant) return made;
  builder.graph().nodes.back().guard = [=](const std::vector<Reals>& values) { require_inside(values[1]); };
  draw_within(builder, positions, {0, static_cast<double>(std::ranges::min(extents) - 1)});
  return made;
}

ValueId add_indexing_by_rows(GraphBuilder& builder, ValueId input, ValueId positions, ValueId updates) {
  const Shape from = builder[input].shape;
  const Shape of_positions = builder[positions].shape;
  HostOp gather = gather_rows_op(from, of_positions);
  const Shape extents = part_of(from, 0, of_positions.back());
  if (updates == kAbsent) return add_indexing(builder, std::move(gather), {input, positions}, extents);
  if (builder[updates].shape != gather.shape) reject("its updates must be {}", shape_text(gather.shape));
  return add_indexing(builder, scatter_rows_op(from, of_positions), {input, positions, updates}, extents);
}

ValueId add_gather(GraphBuilder& builder, ValueId input, std::int64_t axis, ValueId positions) {
  const Shape from = builder[input].shape;
  HostOp host_op = gather_op(from, axis, builder[positions].shape);
  if (!builder[positions].constant || is_float(builder[positions].dtype))
    return add_indexing(builder, std::move(host_op), {input, positions}, {from[axis_of(axis, from.size())]});
  Shape stated;
  for (const double position : builder[positions].constant->values())
    stated.push_back(static_cast<std::int64_t>(position));
  HostOp take = take_op(from, axis, stated);
  take.shape = host_op.shape;
  return builder.add_host_op(std::move(take), {input});
}

ValueId add_broadcast(GraphBuilder& builder, ValueId input, const Shape& shape) {
  const Shape from = builder[input].shape;
  HostOp host_op = repeat_op(from, common_shape({from, shape}));
  return host_op.shape == from ? input : builder.add_host_op(std::move(host_op), {input});
}

ValueId add_tile(GraphBuilder& builder, ValueId input, const Shape& repeats) {
  Shape to = builder[input].shape;
  if (repeats.size() != to.size()) reject("it needs a number of repeats for each axis");
  for (std::size_t axis = 0; axis < to.size(); ++axis)
    to[axis] *= std::clamp<std::int64_t>(repeats[axis], -1, 1LL << 31);
  return builder.add_host_op(repeat_op(builder[input].shape, to), {input});
}

}  // namespace fuselab
