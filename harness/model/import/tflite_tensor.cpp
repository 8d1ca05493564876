#include "harness/model/import/tflite_tensor.h"

namespace fuselab {
namespace {

Shape positions_of(tflite::Positions kind, const void* table) {
  if (table == nullptr) return {};
  switch (kind) {
    case tflite::Positions::Ints:
      return wholes_of(static_cast<const tflite::Ints*>(table)->values());
    case tflite::Positions::Shorts:
      return wholes_of(static_cast<const tflite::Shorts*>(table)->values());
    case tflite::Positions::Octets:
      return wholes_of(static_cast<const tflite::Octets*>(table)->values());
    default:
      return {};
  }
}

// For each stored element of a sparse tensor, in their order, its index in the dense one.
Shape dense_indices(const tflite::Sparsity& sparsity, const Shape& shape) {
  const Shape axes = wholes_of(sparsity.axes());
  const Shape blocked = wholes_of(sparsity.blocked_axes());
  const std::size_t count = shape.size() + blocked.size();
  if (blocked.size() > shape.size() || sparsity.levels() == nullptr || sparsity.levels()->size() != count ||
      !std::ranges::is_permutation(axes, counting(0, static_cast<std::int64_t>(count))))
    reject("its sparse form needs one level for each axis and each block");
  const auto level_at = [&](std::int64_t position) {
    return sparsity.levels()->Get(static_cast<unsigned>(position));
  };
  // A blocked axis is two: one counts the blocks, and one behind all others runs within a block.
  Shape extents = shape;
  Shape strides;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides.push_back(elements_after(shape, axis));
  for (const std::int64_t stated : blocked) {
    const std::size_t axis = axis_of(stated, shape.size());
    const std::int64_t block = level_at(inverse_order(axes)[extents.size()])->extent();
    if (block < 1 || extents[axis] % block != 0) reject("its blocks of {} do not suit its shape", block);
    extents.push_back(block);
    strides.push_back(std::int64_t{strides[axis]});
    extents[axis] /= block;
    strides[axis] *= block;
  }
  Shape indices{0};
  for (std::int64_t depth = 0; depth < std::ssize(axes); ++depth) {
    const tflite::Level& level = *level_at(depth);
    const std::int64_t extent = extents[axes[depth]];
    const bool is_compressed = level.is_compressed();
    const Shape starts = positions_of(level.starts_type(), level.starts());
    const Shape positions =
        is_compressed ? positions_of(level.positions_type(), level.positions()) : counting(0, extent);
    if (is_compressed && (starts.size() != indices.size() + 1 || starts.front() != 0 ||
                          !std::ranges::is_sorted(starts) || starts.back() > std::ssize(positions)))
      reject("the segments of its sparse form are corrupt");
    Shape inner;
    for (std::size_t parent = 0; parent < indices.size(); ++parent) {
      const std::int64_t begin = is_compressed ? starts[parent] : 0;
      for (std::int64_t child = begin; child < (is_compressed ? starts[parent + 1] : extent); ++child) {
        if (positions[child] < 0 || positions[child] >= extent || child - begin >= extent)
          reject("a position of its sparse form lies outside its shape");
        inner.push_back(indices[parent] + positions[child] * strides[axes[depth]]);
      }
    }
    indices = std::move(inner);
  }
  return indices;
}

}  // namespace

std::optional<Scaling> tflite_scaling(const tflite::Tensor& tensor) {
  const tflite::Scales* stated = tensor.scales();
  if (stated == nullptr || stated->scales() == nullptr || stated->scales()->size() == 0) return std::nullopt;
  if (stated->details_kind() != 0) throw UnknownForm("with a quantization of its own kind");
  const Shape zero_points = wholes_of(stated->zero_points());
  Scaling scaling{{stated->scales()->begin(), stated->scales()->end()},
                  {zero_points.begin(), zero_points.end()},
                  stated->axis()};
  if (zero_points.size() < 2)
    scaling.zero_points.assign(scaling.scales.size(),
                               zero_points.empty() ? 0 : static_cast<double>(zero_points[0]));
  // Converters have given a bias the axis of its weights.
  if (wholes_of(tensor.shape()).size() == 1) scaling.axis = 0;
  return scaling;
}

Value tflite_value(const tflite::Tensor& tensor, std::string name) {
  using enum tflite::Type;
  static const std::map<tflite::Type, DType> types{
      {FLOAT32, DType::f32}, {FLOAT16, DType::f16}, {BFLOAT16, DType::bf16}, {INT32, DType::s32},
      {INT64, DType::s32},   {UINT8, DType::u8},    {INT8, DType::s8},       {BOOL, DType::u8}};
  if (!types.contains(tensor.type())) {
    const std::string type = to_lower(tflite::EnumNameType(tensor.type()));
    throw UnknownForm("on " +
                      (type.empty() ? "type " + std::to_string(static_cast<int>(tensor.type())) : type));
  }
  Value value{std::move(name), wholes_of(tensor.shape()), types.at(tensor.type())};
  if (value.shape.size() > kMaxRank) throw UnknownForm(fmt::format("with more than {} axes", kMaxRank));
  double elements = 1;
  for (const std::int64_t extent : value.shape)
    elements *= static_cast<double>(std::max<std::int64_t>(extent, 1));
  if (std::ranges::any_of(value.shape, [](std::int64_t extent) { return extent < 0; }) ||
      elements > kMostElements)
    reject("its shape, {}, is negative or past the memory limit", shape_text(value.shape));
  if (tensor.type() == BOOL) value.drawn_from = Range{0, 1};
  const std::optional<Scaling> scaling =
      tensor.type() == UINT8 || tensor.type() == INT8 ? tflite_scaling(tensor) : std::nullopt;
  if (!scaling) return value;
  // This checks the scales.
  dequantize_op(value.shape, *scaling);
  value.dtype = tensor.type() == INT8 ? DType::qasymm8_signed : DType::qasymm8;
  const auto [least, most] = std::ranges::minmax(scaling->zero_points);
  if (least != most) throw UnknownForm("with a zero point for each channel");
  if (saturate(least, value.dtype) != least) reject("its zero point, {}, is outside its type", least);
  value.quantization =
      Quantization{{scaling->scales.begin(), scaling->scales.end()}, static_cast<std::int32_t>(least)};
  return value;
}

Tensor tflite_constant(const tflite::Tensor& tensor, const Value& value, std::string_view bytes) {
  const bool is_long = tensor.type() == tflite::Type::INT64;
  const std::int64_t width = is_long ? 8 : traits(value.dtype).bytes;
  const bool is_sparse = tensor.sparsity() != nullptr;
  const Shape indices = is_sparse ? dense_indices(*tensor.sparsity(), value.shape) : Shape{};
  const std::int64_t count = is_sparse ? std::ssize(indices) : element_count(value.shape);
  if (std::ssize(bytes) != count * width)
    reject("its buffer has {} bytes, and its shape, {}, needs {}", bytes.size(), shape_text(value.shape),
           count * width);
  Tensor stored(value.dtype, element_count(value.shape));
  const Bytes data = as_bytes(bytes);
  for (std::int64_t index = 0; index < count; ++index) {
    // A 64-bit number is only ever a size or a limit here, for which the nearest will do.
    stored.set(is_sparse ? indices[index] : index,
               is_long ? static_cast<double>(load_raw<std::int64_t>(data.data(), index))
                       : load_element(data.data(), index, value.dtype));
  }
  return stored;
}

}  // namespace fuselab
