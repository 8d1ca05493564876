// TFLite's operators that move elements. 8-bit values stay 8-bit through all of them.
#include "harness/model/import/layers.h"
#include "harness/model/import/tflite_node.h"

namespace fuselab {
namespace {

ValueIds moved_by(TfliteNode& node, HostOp host_op) {
  return {node.builder.add_host_op(std::move(host_op), {node.input()}, node.result())};
}

ValueIds reshape_of_node(TfliteNode& node) {
  const tflite::Reshape* options = node.source.options_as_Reshape();
  const bool is_given = node.has(1) && node.shape(1).size() == 1;
  const bool is_option = options != nullptr && options->shape() != nullptr;
  return {node.builder.reshape(node.input(), is_given    ? node.wholes(1)
                                             : is_option ? wholes_of(options->shape())
                                                         : node.outputs.front().shape)};
}

ValueIds as_declared(TfliteNode& node) {
  return {node.builder.reshape(node.input(), node.outputs.front().shape)};
}

ValueId joined_along(TfliteNode& node, const ValueIds& parts, std::int64_t axis) {
  return node.builder.add_host_op(concat_op(node.builder.shapes(parts), axis), parts, node.result());
}

ValueIds concat_of_node(TfliteNode& node) {
  const auto& options = required_options(node.source.options_as_Concat());
  return {with_fused(node, joined_along(node, node.all_inputs(), options.axis()), options.fused())};
}

ValueIds pack_of_node(TfliteNode& node) {
  Shape part = node.shape();
  const auto axis = static_cast<std::int64_t>(
      axis_of(required_options(node.source.options_as_Pack()).second(), part.size() + 1));
  part.insert(part.begin() + axis, 1);
  ValueIds parts = node.all_inputs();
  for (ValueId& input : parts) input = node.builder.reshape(input, part);
  return {joined_along(node, parts, axis)};
}

ValueIds unpack_of_node(TfliteNode& node) {
  Shape part = node.shape();
  const auto axis = static_cast<std::int64_t>(
      axis_of(required_options(node.source.options_as_Unpack()).second(), part.size()));
  part.erase(part.begin() + axis);
  ValueIds parts = add_split(node.builder, node.input(), axis, Shape(node.outputs.size(), 1));
  for (ValueId& made : parts) made = node.builder.reshape(made, part);
  return parts;
}

// One of the sizes may be -1, for whatever is left.
ValueIds split_of_node(TfliteNode& node, std::size_t input, std::int64_t axis, Shape sizes) {
  const Shape from = node.shape(input);
  const std::int64_t extent = from[axis_of(axis, from.size())];
  if (sizes.empty()) sizes.assign(node.outputs.size(), extent / std::ssize(node.outputs));
  const std::int64_t rest = extent - std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
  const auto open = std::ranges::find(sizes, -1);
  if (open != sizes.end()) *open += rest;
  if (sizes.size() != node.outputs.size() || std::ranges::min(sizes) < 0 ||
      (open == sizes.end() && rest != 0))
    reject("its parts do not add up to the extent, {}", extent);
  return add_split(node.builder, node.input(input), axis, sizes);
}

ValueIds pad_of_node(TfliteNode& node, PadMode mode) {
  std::array<Shape, 2> sides;
  for (std::size_t side = 0; const std::int64_t pad : node.wholes(1)) sides.at(side++ % 2).push_back(pad);
  double value = 0;
  if (node.has(2)) {
    const Value fill = node.builder[node.builder.apply("convert", {node.input(2)}, Value{})];
    if (!fill.constant) throw UnknownForm("with a value that is not a constant");
    value = (*fill.constant)[0];
  }
  return moved_by(node, pad_op(node.shape(), sides[0], sides[1], mode, value));
}

ValueIds mirror_pad_of_node(TfliteNode& node) {
  if (required_options(node.source.options_as_MirrorPad()).value())
    throw UnknownForm("that repeats the edge");
  return pad_of_node(node, PadMode::reflect);
}

template <typename Options>
ValueIds resize_of_node(TfliteNode& node, const Options* options, bool is_linear) {
  using Mapping = Resizing::Mapping;
  using Sampling = Resizing::Sampling;
  Shape to = node.shape();
  const Shape size = node.wholes(1);
  if (to.size() != 4 || size.size() != 2) reject("it needs four axes, and a height and a width");
  std::ranges::copy(size, to.begin() + 1);
  const Mapping mapping = options != nullptr && options->align_corners() ? Mapping::align_corners
                          : options != nullptr && options->half_pixel()  ? Mapping::half_pixel
                                                                         : Mapping::asymmetric;
  const Sampling nearest = mapping == Mapping::asymmetric ? Sampling::floor : Sampling::round_prefer_ceil;
  return moved_by(node, resize_op(node.shape(), to, {mapping, is_linear ? Sampling::linear : nearest}));
}

ValueIds slice_of_node(TfliteNode& node) {
  const Shape begins = node.wholes(1);
  const Shape sizes = node.wholes(2);
  if (begins.size() != sizes.size()) reject("its begins and sizes differ in number");
  ValueId made = node.input();
  for (std::int64_t axis = 0; axis < std::ssize(begins); ++axis)
    made = add_slice(node.builder, made, axis, begins[axis],
                     sizes[axis] < 0 ? INT32_MAX : begins[axis] + sizes[axis]);
  return {made};
}

ValueIds strided_slice_of_node(TfliteNode& node) {
  const auto& options = required_options(node.source.options_as_StridedSlice());
  if (options.ends_are_lengths()) throw UnknownForm("with lengths for its ends");
  const Shape begins = node.wholes(1);
  const Shape ends = node.wholes(2);
  const Shape steps = node.wholes(3);
  if (begins.size() > 2 * std::size_t{kMaxRank} || ends.size() != begins.size() ||
      steps.size() != begins.size())
    reject("it needs a begin, an end and a stride for each axis");
  const Shape from = node.shape();
  ValueId made = node.input();
  Shape to;
  std::int64_t axis = 0;
  const auto keep_axes = [&](std::int64_t end) {
    while (axis < end) to.push_back(from[axis++]);
  };
  for (std::size_t part = 0; part < begins.size(); ++part) {
    const auto is_set = [&](std::int32_t mask, std::size_t bit) {
      return (static_cast<std::uint32_t>(mask) >> bit & 1U) != 0;
    };
    const bool is_open = is_set(options.begin_mask(), part);
    if (is_set(options.ellipsis_mask(), part)) {
      std::int64_t end = std::ssize(from);
      for (std::size_t later = part + 1; later < begins.size(); ++later)
        end -= is_set(options.new_axis_mask(), later) ? 0 : 1;
      keep_axes(end);
    } else if (is_set(options.new_axis_mask(), part)) {
      to.push_back(1);
    } else if (is_set(options.shrink_mask(), part)) {
      made = node.builder.add_host_op(take_op(node.builder[made].shape, axis++, {is_open ? 0 : begins[part]}),
                                      {made});
    } else {
      const std::int64_t far = steps[part] > 0 ? INT32_MAX : -INT32_MAX;
      made = add_slice(node.builder, made, axis, is_open ? -far : begins[part],
                       is_set(options.end_mask(), part) ? far : ends[part], steps[part]);
      to.push_back(node.builder[made].shape[axis++]);
    }
  }
  keep_axes(std::ssize(from));
  return {node.builder.reshape(made, to)};
}

ValueIds gather_of_node(TfliteNode& node) {
  const tflite::Wholes* options = node.source.options_as_Gather();
  if (options != nullptr && options->second() != 0) throw UnknownForm("in batches");
  const ValueId table = node.input();
  return {add_gather(node.builder, table, options != nullptr ? options->first() : 0, node.input(1))};
}

ValueIds shape_of_node(TfliteNode& node) {
  const Shape shape = node.shape();
  return {node.builder.add_value({"",
                                  {std::ssize(shape)},
                                  DType::s32,
                                  {},
                                  std::make_shared<Tensor>(DType::s32, Reals(shape.begin(), shape.end()))})};
}

}  // namespace

TfliteTranslations tflite_moves() {
  TfliteTranslations all{
      {"RESHAPE", reshape_of_node},       {"SQUEEZE", as_declared}, {"EXPAND_DIMS", as_declared},
      {"CONCATENATION", concat_of_node},  {"PACK", pack_of_node},   {"UNPACK", unpack_of_node},
      {"MIRROR_PAD", mirror_pad_of_node}, {"SLICE", slice_of_node}, {"STRIDED_SLICE", strided_slice_of_node},
      {"GATHER", gather_of_node},         {"SHAPE", shape_of_node}};
  // The reader has made it dense.
  all["DENSIFY"] = [](TfliteNode& node) { return ValueIds{node.stored_input(0)}; };
  all["PAD"] = all["PADV2"] = [](TfliteNode& node) { return pad_of_node(node, PadMode::constant); };
  all["TRANSPOSE"] = [](TfliteNode& node) {
    return ValueIds{node.builder.transpose(node.input(), node.wholes(1))};
  };
  all["SPLIT"] = [](TfliteNode& node) { return split_of_node(node, 1, node.whole(0), {}); };
  all["SPLIT_V"] = [](TfliteNode& node) { return split_of_node(node, 0, node.whole(2), node.wholes(1)); };
  all["TILE"] = [](TfliteNode& node) {
    return ValueIds{add_tile(node.builder, node.input(), node.wholes(1))};
  };
  all["BROADCAST_TO"] = [](TfliteNode& node) {
    return ValueIds{add_broadcast(node.builder, node.input(), node.wholes(1))};
  };
  all["EMBEDDING_LOOKUP"] = [](TfliteNode& node) {
    return ValueIds{add_gather(node.builder, node.input(1), 0, node.stored_input(0))};
  };
  all["GATHER_ND"] = [](TfliteNode& node) {
    return ValueIds{add_indexing_by_rows(node.builder, node.input(), node.stored_input(1))};
  };
  all["REVERSE_V2"] = [](TfliteNode& node) {
    ValueId made = node.input();
    for (const std::int64_t axis : node.wholes(1))
      made = add_slice(node.builder, made, axis, -1, -INT32_MAX, -1);
    return ValueIds{made};
  };
  all["FILL"] = [](TfliteNode& node) {
    return ValueIds{add_broadcast(node.builder, node.input(1), node.wholes(0))};
  };
  all["RESIZE_BILINEAR"] = [](TfliteNode& node) {
    return resize_of_node(node, node.source.options_as_Bilinear(), true);
  };
  all["RESIZE_NEAREST_NEIGHBOR"] = [](TfliteNode& node) {
    return resize_of_node(node, node.source.options_as_Nearest(), false);
  };
  all["DEPTH_TO_SPACE"] = [](TfliteNode& node) -> ValueIds {
    return {add_depth_to_space(node.builder, node.input(), Layout::nhwc,
                               required_options(node.source.options_as_DepthToSpace()).value(), false)};
  };
  all["SPACE_TO_DEPTH"] = [](TfliteNode& node) -> ValueIds {
    return {add_depth_to_space(node.builder, node.input(), Layout::nhwc,
                               required_options(node.source.options_as_SpaceToDepth()).value(), true)};
  };
  return all;
}

}  // namespace fuselab
