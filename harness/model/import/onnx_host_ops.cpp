// The ONNX operators that run on the host, and those that exporters compute shapes with.
#include <fmt/format.h>

#include "harness/model/import/onnx_node.h"

namespace fuselab {
namespace {

using Results = std::vector<ValueId>;

Results on_host(OnnxNode& node, HostOp host_op) {
  return {node.builder.add_host_op(std::move(host_op), {node.input(0)})};
}

Shape counting(std::int64_t begin, std::int64_t end, std::int64_t step = 1) {
  Shape numbers;
  for (std::int64_t number = begin; step > 0 ? number < end : number > end; number += step)
    numbers.push_back(number);
  return numbers;
}

Shape required(const std::optional<Shape>& numbers, const char* what) {
  if (!numbers) throw CaseError("", fmt::format("its {} are missing", what));
  return *numbers;
}

Results translate_pool(OnnxNode& node, bool is_max) {
  if (node.shape().size() != 4) throw UnknownForm("in other than two dimensions");
  Pooling pooling{is_max, Layout::nchw, onnx_pair(node, "kernel_shape", {}),
                  onnx_pair(node, "strides", {1, 1}), onnx_pair(node, "dilations", {1, 1})};
  pooling.pads = onnx_pads(node, pooling.size, pooling.stride, pooling.dilation);
  pooling.rounds_up = node.whole("ceil_mode", 0) != 0;
  // The order concerns only the indices, which are never given.
  pooling.counts_padding = node.whole(is_max ? "storage_order" : "count_include_pad", 0) != 0 && !is_max;
  return on_host(node, pool_op(node.shape(), pooling));
}

Results translate_reshape(OnnxNode& node) {
  Shape to = required(node.wholes_from(1, "shape"), "extents");
  const bool copies_for_zero = node.whole("allowzero", 0) == 0;
  for (std::size_t axis = 0; axis < std::min(to.size(), node.shape().size()); ++axis) {
    if (to[axis] == 0 && copies_for_zero) to[axis] = node.shape()[axis];
  }
  return on_host(node, reshape_op(node.shape(), to));
}

Shape as_matrix(const Shape& shape, std::int64_t axis) {
  const std::int64_t rows =
      axis == std::ssize(shape) ? axis : static_cast<std::int64_t>(axis_of(axis, shape.size()));
  return {element_count({shape.begin(), shape.begin() + rows}),
          element_count({shape.begin() + rows, shape.end()})};
}

Results translate_squeeze(OnnxNode& node) {
  Shape to = node.shape();
  const std::optional<Shape> axes = node.wholes_from(1, "axes");
  for (const std::int64_t axis : axes.value_or(Shape{})) to[axis_of(axis, to.size())] = -1;
  std::erase(to, axes ? -1 : 1);
  return on_host(node, reshape_op(node.shape(), to));
}

Results translate_unsqueeze(OnnxNode& node) {
  Shape to = node.shape();
  const Shape axes = required(node.wholes_from(1, "axes"), "axes");
  std::set<std::size_t> added;
  for (const std::int64_t axis : axes) added.insert(axis_of(axis, to.size() + axes.size()));
  if (added.size() != axes.size()) throw CaseError("", "it names an axis twice");
  for (const std::size_t axis : added) to.insert(to.begin() + static_cast<std::ptrdiff_t>(axis), 1);
  return on_host(node, reshape_op(node.shape(), to));
}

Results translate_concat(OnnxNode& node) {
  std::vector<Shape> parts{node.shape()};
  for (std::size_t index = 1; index < node.inputs.size(); ++index) parts.push_back(node.shape(index));
  return {node.builder.add_host_op(concat_op(parts, node.whole("axis", 1)), node.inputs)};
}

Results translate_pad(OnnxNode& node) {
  const Shape from = node.shape();
  const Shape pads = required(node.wholes_from(1, "pads"), "pads");
  const Shape axes = node.wholes_from(3, "axes").value_or(counting(0, std::ssize(from)));
  if (pads.size() != 2 * axes.size()) throw CaseError("", "it needs two pads for each axis");
  std::array<Shape, 2> sides{Shape(from.size()), Shape(from.size())};
  for (std::size_t index = 0; index < pads.size(); ++index)
    sides.at(index / axes.size())[axis_of(axes[index % axes.size()], from.size())] = pads[index];
  const Reals value = node.has(2) ? node.constant(2) : Reals{node.real("value", 0)};
  if (node.builder[node.input(0)].quantization) throw UnknownForm("on 8-bit values");
  return on_host(node, pad_op(from, sides[0], sides[1],
                              static_cast<PadMode>(node.choice("mode", {"constant", "reflect", "edge"})),
                              value.empty() ? 0 : value.front()));
}

Results translate_resize(OnnxNode& node) {
  const Shape from = node.shape();
  // Upsample, and Resize before opset 11, have the scales second and one way to map.
  const bool is_old = node.opset < 11;
  Resizing resizing{Resizing::Mapping::asymmetric, Resizing::Sampling::floor};
  if (!is_old) {
    resizing.mapping = static_cast<Resizing::Mapping>(
        node.choice("coordinate_transformation_mode",
                    {"half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"}));
    resizing.sampling = static_cast<Resizing::Sampling>(
        node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}));
  }
  if (node.choice("mode", {"nearest", "linear"}) == 1) resizing.sampling = Resizing::Sampling::linear;
  // These concern only modes that are refused.
  node.real("cubic_coeff_a", 0);
  node.real("extrapolation_value", 0);
  node.whole("exclude_outside", 0);
  node.choice("keep_aspect_ratio_policy", {"stretch"});
  if (node.whole("antialias", 0) != 0) throw UnknownForm("with antialiasing");
  const Shape axes = node.wholes("axes", counting(0, std::ssize(from)));
  const bool has_sizes = node.has(3);
  const Reals stated = node.constant(has_sizes ? 3 : is_old ? 1 : 2);
  if (stated.size() != axes.size()) throw CaseError("", "it needs a scale or a size for each axis");
  Shape to = from;
  if (!has_sizes) resizing.scales.assign(from.size(), 1);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::size_t axis = axis_of(axes[index], from.size());
    const float extent = static_cast<float>(stated[index]) * static_cast<float>(has_sizes ? 1 : from[axis]);
    to[axis] = extent >= 1 && extent < 0x1p31F ? static_cast<std::int64_t>(extent) : 0;
    if (!has_sizes) resizing.scales[axis] = stated[index];
    if (resizing.mapping == Resizing::Mapping::align_corners && extent != std::floor(extent))
      throw UnknownForm("with align_corners and a fractional size, on which runtimes disagree");
  }
  return on_host(node, resize_op(from, to, resizing));
}

Results translate_softmax(OnnxNode& node) {
  if (node.opset >= 13) return on_host(node, softmax_op(node.shape(), node.whole("axis", -1), 1));
  // Older opsets take all axes from that one on together.
  HostOp host_op = softmax_op(as_matrix(node.shape(), node.whole("axis", 1)), 1, 1);
  host_op.shape = node.shape();
  return on_host(node, std::move(host_op));
}

Results translate_mean(OnnxNode& node) {
  Shape axes = node.wholes_from(1, "axes").value_or(Shape{});
  if (node.whole("noop_with_empty_axes", 0) == 0 && axes.empty())
    axes = counting(0, std::ssize(node.shape()));
  return on_host(node, mean_op(node.shape(), axes, node.whole("keepdims", 1) != 0));
}

// As in Python: negative positions count from the end, and both are clamped.
Shape sliced(std::int64_t extent, std::int64_t begin, std::int64_t end, std::int64_t step) {
  if (step == 0) throw CaseError("", "a step cannot be 0");
  const auto within = [&](std::int64_t at, std::int64_t least) {
    return std::clamp(at < 0 ? at + extent : at, least, step < 0 ? extent - 1 : extent);
  };
  return counting(within(begin, 0), within(end, step < 0 ? -1 : 0), step);
}

Results translate_slice(OnnxNode& node) {
  const Shape starts = required(node.wholes_from(1, "starts"), "starts");
  const Shape ends = required(node.wholes_from(2, "ends"), "ends");
  const Shape axes = node.wholes_from(3, "axes").value_or(counting(0, std::ssize(starts)));
  const Shape steps = node.wholes_from(4, "steps").value_or(Shape(starts.size(), 1));
  if (ends.size() != starts.size() || axes.size() != starts.size() || steps.size() != starts.size())
    throw CaseError("", "its starts, ends, axes and steps differ in number");
  ValueId made = node.input(0);
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const Shape from = node.builder[made].shape;
    made = node.builder.add_host_op(
        take_op(from, axes[index],
                sliced(from[axis_of(axes[index], from.size())], starts[index], ends[index], steps[index])),
        {made});
  }
  return {made};
}

Results translate_split(OnnxNode& node) {
  const std::int64_t axis = node.whole("axis", 0);
  const std::int64_t extent = node.shape()[axis_of(axis, node.shape().size())];
  const std::int64_t count = node.proto.output_size();
  node.whole("num_outputs", count);
  Results made;
  std::int64_t begin = 0;
  for (const std::int64_t size :
       node.wholes_from(1, "split").value_or(Shape(count, ceil_div(extent, count)))) {
    made.push_back(
        on_host(node, take_op(node.shape(), axis, sliced(extent, begin, begin + size, 1))).front());
    begin += size;
  }
  return made;
}

Results translate_gather(OnnxNode& node) {
  const std::size_t axis = axis_of(node.whole("axis", 0), node.shape().size());
  HostOp host_op = take_op(node.shape(), static_cast<std::int64_t>(axis),
                           required(node.wholes_from(1, "indices"), "indices"));
  const Shape positions = node.shape(1);
  host_op.shape.insert(host_op.shape.erase(host_op.shape.begin() + static_cast<std::ptrdiff_t>(axis)),
                       positions.begin(), positions.end());
  return on_host(node, std::move(host_op));
}

Results translate_constant(OnnxNode& node) {
  using onnx::AttributeProto;
  if (const AttributeProto* tensor = node.find("value", AttributeProto::TENSOR))
    return {node.builder.add_value(node.read_constant(tensor->t()))};
  if (const AttributeProto* list = node.find("value_floats", AttributeProto::FLOATS))
    return {node.builder.add_constant("", {list->floats_size()}, DType::f32,
                                      {list->floats().begin(), list->floats().end()})};
  if (const AttributeProto* list = node.find("value_ints", AttributeProto::INTS))
    return {node.builder.add_constant("", {list->ints_size()}, DType::s32,
                                      {list->ints().begin(), list->ints().end()})};
  if (const AttributeProto* one = node.find("value_float", AttributeProto::FLOAT))
    return {node.builder.add_constant("", {}, DType::f32, {one->f()})};
  if (const AttributeProto* one = node.find("value_int", AttributeProto::INT))
    return {node.builder.add_constant("", {}, DType::s32, {static_cast<double>(one->i())})};
  throw UnknownForm("of text or of a sparse tensor");
}

Results translate_constant_of_shape(OnnxNode& node) {
  const onnx::AttributeProto* stated = node.find("value", onnx::AttributeProto::TENSOR);
  const ValueId fill = stated != nullptr ? node.builder.add_value(node.read_constant(stated->t()))
                                         : node.builder.add_constant("", {1}, DType::f32, {0});
  const Shape shape = required(node.wholes_from(0, "shape"), "extents");
  if (node.builder[fill].constant->size() != 1 ||
      std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 1; }))
    throw CaseError("", "it needs one value, and positive extents");
  return {node.builder.add_host_op(
      {"fill", shape,
       [shape](const std::vector<Reals>& inputs) { return Reals(element_count(shape), inputs[0][0]); }},
      {fill})};
}

Results translate_shape(OnnxNode& node) {
  const Shape shape = node.shape();
  Reals extents;
  for (const std::int64_t axis :
       sliced(std::ssize(shape), node.whole("start", 0), node.whole("end", std::ssize(shape)), 1))
    extents.push_back(static_cast<double>(shape[axis]));
  return {node.builder.add_constant("", {std::ssize(extents)}, DType::s32, extents)};
}

Results translate_cast(OnnxNode& node) {
  node.whole("saturate", 1);
  const std::int64_t stated = node.whole("to", 0);
  const DType type =
      node.has(1) ? node.builder[node.input(1)].dtype : onnx_dtype(static_cast<std::int32_t>(stated));
  if (node.builder[node.input(0)].quantization || stated == onnx::TensorProto::BOOL)
    throw UnknownForm("from quantized values or to booleans", node.shape());
  if (type == node.builder[node.input(0)].dtype) return {node.input(0)};
  return {
      node.builder.add_host_op(reshape_op(node.shape(), node.shape()), {node.input(0)}, Value{"", {}, type})};
}

}  // namespace

Translations onnx_op() {
  return {{"MaxPool", [](OnnxNode& node) { return translate_pool(node, true); }},
          {"AveragePool", [](OnnxNode& node) { return translate_pool(node, false); }},
          {"GlobalAveragePool",
           [](OnnxNode& node) {
             return on_host(node, mean_op(node.shape(), counting(2, std::ssize(node.shape())), true));
           }},
          {"GlobalMaxPool",
           [](OnnxNode& node) {
             const Image image = Image::of(node.shape(), Layout::nchw);
             return on_host(node, pool_op(node.shape(), {true, Layout::nchw, {image.h, image.w}}));
           }},
          {"Flatten",
           [](OnnxNode& node) {
             return on_host(node, reshape_op(node.shape(), as_matrix(node.shape(), node.whole("axis", 1))));
           }},
          {"Transpose",
           [](OnnxNode& node) {
             return on_host(
                 node, transpose_op(node.shape(),
                                    node.wholes("perm", counting(std::ssize(node.shape()) - 1, -1, -1))));
           }},
          {"Identity", [](OnnxNode& node) { return Results{node.input(0)}; }},
          {"Dropout",
           [](OnnxNode& node) {
             node.real("ratio", 0);
             node.whole("seed", 0);
             if (node.has(2) && node.constant(2) != Reals{0})
               throw UnknownForm("as in training", node.shape());
             return Results{node.input(0)};
           }},
          {"Reshape", translate_reshape},
          {"Squeeze", translate_squeeze},
          {"Unsqueeze", translate_unsqueeze},
          {"Concat", translate_concat},
          {"Pad", translate_pad},
          {"Resize", translate_resize},
          {"Upsample", translate_resize},
          {"Softmax", translate_softmax},
          {"ReduceMean", translate_mean},
          {"Slice", translate_slice},
          {"Split", translate_split},
          {"Gather", translate_gather},
          {"Constant", translate_constant},
          {"ConstantOfShape", translate_constant_of_shape},
          {"Shape", translate_shape},
          {"Cast", translate_cast},
          {"CastLike", translate_cast}};
}

}  // namespace fuselab
