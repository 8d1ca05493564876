// The ONNX operators that pool or move elements of any type, and those that exporters compute shapes with.
#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

ValueIds on_host(OnnxNode& node, HostOp host_op) {
  return {node.builder.add_host_op(std::move(host_op), {node.input(0)})};
}

ValueIds translate_pool(OnnxNode& node) {
  const bool is_max = node.op == "MaxPool";
  node.image();
  if (!is_max || node.type().is_real()) node.require_floats();
  Pooling pooling{is_max, Layout::nchw, onnx_pair(node, "kernel_shape", {}),
                  onnx_pair(node, "strides", {1, 1}), onnx_pair(node, "dilations", {1, 1})};
  pooling.pads = onnx_pads(node, pooling.size, pooling.stride, pooling.dilation);
  pooling.rounds_up = node.whole("ceil_mode", 0) != 0;
  // The order concerns only the indices, which are never given.
  pooling.counts_padding = node.whole(is_max ? "storage_order" : "count_include_pad", 0) != 0 && !is_max;
  return {add_pool(node.builder, node.input(0), pooling)};
}

ValueIds translate_reshape(OnnxNode& node) {
  Shape to = node.required(1, "shape");
  const bool copies_for_zero = node.whole("allowzero", 0) == 0;
  for (std::size_t axis = 0; axis < std::min(to.size(), node.shape().size()); ++axis) {
    if (to[axis] == 0 && copies_for_zero) to[axis] = node.shape()[axis];
  }
  return {node.builder.reshape(node.input(0), to)};
}

Shape as_matrix(const Shape& shape, std::int64_t axis) {
  const std::int64_t rows =
      axis == std::ssize(shape) ? axis : static_cast<std::int64_t>(axis_of(axis, shape.size()));
  return {element_count({shape.begin(), shape.begin() + rows}),
          element_count({shape.begin() + rows, shape.end()})};
}

ValueIds translate_squeeze(OnnxNode& node) {
  Shape to = node.shape();
  const std::optional<Shape> axes = node.wholes_from(1, "axes");
  for (const std::int64_t axis : axes.value_or(Shape{})) to[axis_of(axis, to.size())] = -1;
  std::erase(to, axes ? -1 : 1);
  return on_host(node, reshape_op(node.shape(), to));
}

ValueIds translate_unsqueeze(OnnxNode& node) {
  Shape to = node.shape();
  const Shape axes = node.required(1, "axes");
  std::set<std::size_t> added;
  for (const std::int64_t axis : axes) added.insert(axis_of(axis, to.size() + axes.size()));
  if (added.size() != axes.size()) reject("it names an axis twice");
  for (const std::size_t axis : added) to.insert(to.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  return on_host(node, reshape_op(node.shape(), to));
}

ValueIds translate_concat(OnnxNode& node) {
  for (std::size_t index = 0; index < std::max<std::size_t>(node.inputs.size(), 1); ++index) {
    if (&node.type(index) != &node.type()) reject("its inputs differ in type");
  }
  return {node.builder.add_host_op(concat_op(node.builder.shapes(node.inputs), node.whole("axis", 1)),
                                   node.inputs)};
}

ValueIds translate_pad(OnnxNode& node) {
  const Shape from = node.shape();
  const Shape pads = node.required(1, "pads");
  const Shape axes = node.wholes_from(3, "axes").value_or(counting(0, std::ssize(from)));
  if (pads.size() != 2 * axes.size()) reject("it needs two pads for each axis");
  std::array<Shape, 2> sides{Shape(from.size()), Shape(from.size())};
  for (std::size_t index = 0; index < pads.size(); ++index)
    sides.at(index / axes.size())[axis_of(axes[index % axes.size()], from.size())] = pads[index];
  const Reals value = node.has(2) ? node.constant(2) : Reals{node.real("value", 0)};
  if (node.has(2)) require_storable(node.builder[node.input(2)]);
  // Integers may turn out to have any zero point.
  const std::optional<Quantization> known = node.builder[node.input(0)].quantization;
  const double zero = known ? known->zero_point : node.type().is_real() ? 0 : kNaN;
  return on_host(node, pad_op(from, sides[0], sides[1],
                              static_cast<PadMode>(node.choice("mode", {"constant", "reflect", "edge"})),
                              value.empty() ? 0 : value.front(), zero));
}

ValueIds translate_resize(OnnxNode& node) {
  const Shape from = node.shape();
  // Upsample, and Resize before opset 11, have the scales second and one way to map.
  const bool is_old = node.opset < 11;
  Resizing resizing{Resizing::Mapping::asymmetric, Resizing::Sampling::by_scale};
  if (!is_old) {
    resizing.mapping = static_cast<Resizing::Mapping>(
        node.choice("coordinate_transformation_mode",
                    {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"}));
    resizing.sampling = static_cast<Resizing::Sampling>(
        node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  }
  if (node.choice("mode", {"nearest", "linear"}) == 1) resizing.sampling = Resizing::Sampling::linear;
  // Runtimes round integers in different ways.
  if (resizing.sampling == Resizing::Sampling::linear) node.require_floats("with mode 'linear' ");
  // These concern only modes that are refused.
  node.asked.insert({"cubic_coeff_a", "extrapolation_value", "exclude_outside"});
  node.choice("keep_aspect_ratio_policy", {"stretch"});
  if (node.whole("antialias", 0) != 0) throw UnknownForm("with antialiasing");
  const Shape axes = node.wholes("axes", counting(0, std::ssize(from)));
  const bool has_sizes = node.has(3);
  if (node.opset < 7) throw UnknownForm("before opset 7");
  const onnx::AttributeProto* listed = node.find("scales", onnx::AttributeProto::FLOATS);
  const Reals stated = listed != nullptr ? Reals(listed->floats().begin(), listed->floats().end())
                                         : node.constant(has_sizes ? 3 : 2 - std::size_t{is_old});
  if (stated.size() != axes.size()) reject("it needs a scale or a size for each axis");
  Shape to = from;
  if (!has_sizes || resizing.sampling != Resizing::Sampling::linear) resizing.scales.assign(from.size(), 1);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::size_t axis = axis_of(axes[index], from.size());
    const float extent = static_cast<float>(stated[index]) * static_cast<float>(has_sizes ? 1 : from[axis]);
    to[axis] = extent >= 1 && extent < 0x1p31F ? static_cast<std::int64_t>(extent) : 0;
    if (!resizing.scales.empty())
      resizing.scales[axis] = has_sizes ? extent / static_cast<float>(from[axis]) : stated[index];
    if (resizing.mapping == Resizing::Mapping::align_corners && extent != std::floor(extent))
      throw UnknownForm("with align_corners and a fractional size, on which runtimes disagree");
  }
  return is_old && to == from ? ValueIds{node.input(0)} : on_host(node, resize_op(from, to, resizing));
}

ValueIds translate_slice(OnnxNode& node) {
  const Shape starts = node.required(1, "starts");
  const Shape ends = node.required(2, "ends");
  const Shape axes = node.wholes_from(3, "axes").value_or(counting(0, std::ssize(starts)));
  const Shape steps = node.wholes_from(4, "steps").value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    reject("its starts, ends, axes and steps differ in number");
  ValueId made = node.input(0);
  for (std::size_t index = 0; index < axes.size(); ++index)
    made = add_slice(node.builder, made, axes[index], starts[index], ends[index], steps[index]);
  return {made};
}

ValueIds translate_split(OnnxNode& node) {
  const std::int64_t axis = node.whole("axis", 0);
  const std::int64_t extent = node.shape()[axis_of(axis, node.shape().size())];
  const std::int64_t count = node.proto.output_size();
  node.asked.insert("num_outputs");
  const std::optional<Shape> sizes = node.wholes_from(1, "split");
  if (sizes && std::accumulate(sizes->begin(), sizes->end(), 0.0) != static_cast<double>(extent))
    reject("its split does not add up to the extent, {}", extent);
  return add_split(node.builder, node.input(0), axis, sizes.value_or(Shape(count, ceil_div(extent, count))));
}

ValueIds translate_gather(OnnxNode& node) {
  return {add_gather(node.builder, node.input(0), node.whole("axis", 0), node.input(1))};
}

ValueIds translate_expand(OnnxNode& node) {
  return {
      (node.op == "Tile" ? add_tile : add_broadcast)(node.builder, node.input(0), node.required(1, "shape"))};
}

ValueIds translate_depth_to_space(OnnxNode& node) {
  return {add_depth_to_space(node.builder, node.input(0), Layout::nchw, node.whole("blocksize", 0),
                             node.op == "SpaceToDepth", node.choice("mode", {"DCR", "CRD"}) == 1)};
}

ValueIds translate_range(OnnxNode& node) {
  std::array<Exact, 3> stated{};
  for (std::size_t index = 0; index < stated.size(); ++index) {
    if (node.constant(index).size() != 1) reject("its start, limit and delta must each be one number");
    stated.at(index) = node.builder[node.input(index)].exact_values().front();
  }
  const auto [start, limit, delta] = stated;
  const Exact count = std::max<Exact>(std::ceil((limit - start) / delta), 0);
  if (!(count < 1 << 24)) reject("it would have more than 2^24 elements");
  Exacts values(static_cast<std::size_t>(count));
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = start + static_cast<Exact>(index) * delta;
  if (node.type().is_native_float()) {
    for (Exact& value : values) value = nearest(static_cast<double>(value), node.type().stored);
  }
  return {node.add_constant({std::ssize(values)}, node.type(), values)};
}

ValueIds translate_constant(OnnxNode& node) {
  using onnx::AttributeProto;
  if (const std::optional<ValueId> tensor = node.tensor_value()) return {*tensor};
  const NumberType& real = onnx_type(onnx::TensorProto::FLOAT);
  const NumberType& whole = onnx_type(onnx::TensorProto::INT64);
  if (const AttributeProto* list = node.find("value_floats", AttributeProto::FLOATS))
    return {node.add_constant({list->floats_size()}, real, {list->floats().begin(), list->floats().end()})};
  if (const AttributeProto* list = node.find("value_ints", AttributeProto::INTS))
    return {node.add_constant({list->ints_size()}, whole, {list->ints().begin(), list->ints().end()})};
  if (const AttributeProto* one = node.find("value_float", AttributeProto::FLOAT))
    return {node.add_constant({}, real, {one->f()})};
  if (const AttributeProto* one = node.find("value_int", AttributeProto::INT))
    return {node.add_constant({}, whole, {static_cast<Exact>(one->i())})};
  throw UnknownForm("of text or of a sparse tensor");
}

ValueIds translate_constant_of_shape(OnnxNode& node) {
  const ValueId fill =
      node.tensor_value().value_or(node.add_constant({1}, onnx_type(onnx::TensorProto::FLOAT), {0}));
  if (node.builder[fill].constant->size() != 1) reject("its value must be one number");
  return {node.builder.add_host_op(repeat_op({}, node.required(0, "shape")), {fill})};
}

ValueIds translate_shape(OnnxNode& node) {
  const Shape shape = node.shape();
  if (node.op == "Size")
    return {node.add_constant({}, onnx_type(onnx::TensorProto::INT64),
                              {static_cast<Exact>(element_count(shape))})};
  Exacts extents;
  for (const std::int64_t axis :
       sliced(std::ssize(shape), node.whole("start", 0), node.whole("end", std::ssize(shape)), 1))
    extents.push_back(shape[axis]);
  return {node.add_constant({std::ssize(extents)}, onnx_type(onnx::TensorProto::INT64), extents)};
}

ValueIds translate_flatten(OnnxNode& node) {
  return on_host(node, reshape_op(node.shape(), as_matrix(node.shape(), node.whole("axis", 1))));
}

ValueIds translate_transpose(OnnxNode& node) {
  const Shape reversed = counting(std::ssize(node.shape()) - 1, -1, -1);
  return on_host(node, transpose_op(node.shape(), node.wholes("perm", reversed)));
}

ValueIds translate_dropout(OnnxNode& node) {
  node.asked.insert({"ratio", "seed"});
  if (node.has(2) && node.constant(2) != Reals{0}) throw UnknownForm("as in training", node.shape());
  return {node.input(0)};
}

}  // namespace

Translations onnx_host_ops() {
  return {{"MaxPool", with_one_row(translate_pool)},
          {"AveragePool", with_one_row(translate_pool)},
          {"Expand", translate_expand},
          {"Tile", translate_expand},
          {"DepthToSpace", translate_depth_to_space},
          {"SpaceToDepth", translate_depth_to_space},
          {"Range", translate_range},
          {"Size", translate_shape},
          {"Flatten", translate_flatten},
          {"Transpose", translate_transpose},
          {"Identity", [](OnnxNode& node) { return ValueIds{node.input(0)}; }},
          {"Dropout", translate_dropout},
          {"Reshape", translate_reshape},
          {"Squeeze", translate_squeeze},
          {"Unsqueeze", translate_unsqueeze},
          {"Concat", translate_concat},
          {"Pad", translate_pad},
          {"Resize", translate_resize},
          {"Upsample", translate_resize},
          {"Slice", translate_slice},
          {"Split", translate_split},
          {"Gather", translate_gather},
          {"Constant", translate_constant},
          {"ConstantOfShape", translate_constant_of_shape},
          {"Shape", translate_shape}};
}

}  // namespace fuselab
