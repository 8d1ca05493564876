#pragma once

#include <functional>
#include <optional>

#include "reference/common/geometry.h"

// The operators that join a model's kernels. They have no kernels, and run on the host in double precision.
// Each function here checks its arguments against the shapes, and throws CaseError if they mean nothing.
namespace fuselab {

using Reals = std::vector<double>;

struct HostOp {
  std::string name;
  Shape shape;
  std::function<Reals(const std::vector<Reals>& inputs)> compute;
  // Whether each element of its output is a copy of one of its inputs'.
  bool only_moves = false;
  // If it only adds zeros: how many before and after each axis.
  std::optional<std::array<Shape, 2>> zeros{};
  // Of a transpose.
  Shape order{};
  // Whether it is one function of each element of its only input, whatever their number.
  bool is_pointwise = false;
  // If it can work in any layout: the same operator for inputs and an output that are transposed in this way.
  std::function<HostOp(const Shape& order)> permuted{};
};

template <typename Element>
std::vector<Element> permute(const std::vector<Element>& by_axis, const Shape& order) {
  std::vector<Element> moved;
  moved.reserve(order.size());
  for (const std::int64_t axis : order) moved.push_back(by_axis.at(axis));
  return moved;
}
// The transpose that takes an image from the other layout to this one.
inline Shape order_into(Layout layout) {
  return layout == Layout::nchw ? Shape{0, 3, 1, 2} : Shape{0, 2, 3, 1};
}
Shape inverse_order(const Shape& order);
Shape counting(std::int64_t begin, std::int64_t end, std::int64_t step = 1);
// With extents of 1 in front.
Shape with_rank(Shape shape, std::size_t rank);

// Negative axes count from the end.
std::size_t axis_of(std::int64_t axis, std::size_t rank);
// The shape that these broadcast to.
Shape common_shape(const std::vector<Shape>& shapes);
std::int64_t elements_after(const Shape& shape, std::size_t axis);

// One extent may be -1, for whatever is left.
HostOp reshape_op(const Shape& from, Shape to);
HostOp transpose_op(const Shape& from, const Shape& order);
HostOp concat_op(const std::vector<Shape>& parts, std::int64_t axis);
// The elements at these positions along one axis.
HostOp take_op(const Shape& from, std::int64_t axis, const Shape& positions);
// Repeats its input along each axis until it has this shape.
HostOp repeat_op(const Shape& from, const Shape& to);

// These have positions for their second input. A negative one counts from the end, and one outside its axis
// is passed over.
HostOp gather_op(const Shape& from, std::int64_t axis, const Shape& of_positions);
// Each element of the output has its own position along the axis.
HostOp gather_elements_op(const Shape& from, std::int64_t axis, const Shape& of_positions);
// Each row of the positions has one for each of the first axes. A scatter writes its third input there.
HostOp gather_rows_op(const Shape& from, const Shape& of_positions);
HostOp scatter_rows_op(const Shape& from, const Shape& of_positions);

enum class PadMode : std::uint8_t { constant, reflect, edge };
// `zero` is the value that stands for a real 0.
HostOp pad_op(const Shape& from, const Shape& before, const Shape& after, PadMode mode, double value,
              double zero = 0);

// One scale and one zero point, or one of each for every position along the axis.
struct Scaling {
  Reals scales;
  Reals zero_points;
  std::int64_t axis = 0;
};
// As ONNX's QuantizeLinear does it: in float, with ties to even.
HostOp quantize_op(const Shape& shape, const Scaling& scaling, Range limits = {});
HostOp dequantize_op(const Shape& shape, const Scaling& scaling);

// A function of inputs that broadcast, such as exp, less or where. Truth is 1, and anything but 0 is true.
HostOp function_op(const std::string& name, const std::vector<Shape>& inputs);
// `name` is sum, mean, prod, max or min; or arg_max or arg_min, which give the first such position.
HostOp reduce_op(const std::string& name, const Shape& from, const Shape& axes, bool keeps_axes);
// Along the axis, the sum of each element and those before it.
HostOp running_sum_op(const Shape& from, std::int64_t axis, bool includes_own);
// Along the axis, the positions of so many of the largest or the smallest elements, in order. Ties go to the
// first.
HostOp top_positions_op(const Shape& from, std::int64_t axis, std::int64_t count, bool takes_largest);
// Divides by (bias + scale * s) ^ power, where s sums the squares of `size` neighbours along the second axis.
HostOp local_response_op(const Shape& from, std::int64_t size, double bias, double scale, double power);

struct Pooling {
  bool is_max = true;
  Layout layout = Layout::nhwc;
  Shape size;
  Shape stride{1, 1};
  Shape dilation{1, 1};
  // Top, bottom, left and right.
  Shape pads{0, 0, 0, 0};
  // A last window may hang over the padding's end.
  bool rounds_up = false;
  bool counts_padding = false;
};
HostOp pool_op(const Shape& from, const Pooling& pooling);
// The pads that give ceil(extent / stride) outputs, with the odd one at the end.
Shape same_pads(const Image& image, const Shape& size, const Shape& stride, const Shape& dilation);

struct Resizing {
  // How an output's position maps to the input's.
  enum class Mapping : std::uint8_t { half_pixel, pytorch_half_pixel, align_corners, asymmetric };
  // `by_scale` rounds up along an axis that shrinks, and down along the others.
  enum class Sampling : std::uint8_t { round_prefer_floor, round_prefer_ceil, floor, ceil, by_scale, linear };

  Mapping mapping = Mapping::half_pixel;
  Sampling sampling = Sampling::linear;
  // For each axis; by default the ratio of the extents.
  Reals scales{};
};
HostOp resize_op(const Shape& from, const Shape& to, const Resizing& resizing);

}  // namespace fuselab
