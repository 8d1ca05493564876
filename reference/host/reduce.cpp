// The host operators that compute.
#include <fmt/format.h>

#include "reference/host/host_op.h"

namespace fuselab {
namespace {

// A position that rounding has moved off a tie is still a tie, as it is in ONNX Runtime.
constexpr double kHalfway = 0.5 + 1e-6;

std::int64_t pooled_extent(std::int64_t extent, const Pooling& pooling, std::size_t axis) {
  const std::int64_t before = pooling.pads[2 * axis];
  const std::int64_t span = (pooling.size[axis] - 1) * pooling.dilation[axis] + 1;
  const std::int64_t room = extent + before + pooling.pads[2 * axis + 1] - span;
  // Rounded up, even the first window may hang over the end.
  if (room <= (pooling.rounds_up ? -pooling.stride[axis] : -1) ||
      std::max(before, pooling.pads[2 * axis + 1]) >= span)
    throw CaseError("kernel_size",
                    fmt::format("a window of {} is too large for an extent of {}, or too small for its pads",
                                span, extent));
  const std::int64_t steps =
      pooling.rounds_up ? ceil_div(room, pooling.stride[axis]) : room / pooling.stride[axis];
  // A window that starts in the padding at the end does not count.
  return steps * pooling.stride[axis] >= extent + before ? steps : steps + 1;
}

double pooled_value(const Reals& input, const Image& image, const Pooling& pooling, const Shape& at) {
  double result = pooling.is_max ? -kInfinity : 0;
  double count = 0;
  for (std::int64_t tap = 0; tap < element_count(pooling.size); ++tap) {
    const std::int64_t row =
        at[1] * pooling.stride[0] - pooling.pads[0] + tap / pooling.size[1] * pooling.dilation[0];
    const std::int64_t column =
        at[2] * pooling.stride[1] - pooling.pads[2] + tap % pooling.size[1] * pooling.dilation[1];
    const bool is_inside = row >= 0 && row < image.h && column >= 0 && column < image.w;
    if (is_inside ||
        (pooling.counts_padding && row < image.h + pooling.pads[1] && column < image.w + pooling.pads[3]))
      ++count;
    if (!is_inside) continue;
    const double value = input[image.index(at[0], row, column, at[3])];
    result = !pooling.is_max ? result + value : std::isnan(value) ? value : std::max(result, value);
  }
  return pooling.is_max ? result : result / count;
}

template <typename Real>
Real mapped_position(std::int64_t index, std::int64_t from, std::int64_t to, Real scale,
                     Resizing::Mapping mapping) {
  using enum Resizing::Mapping;
  constexpr Real kHalf = 0.5;
  const auto at = static_cast<Real>(index);
  return mapping == asymmetric              ? at / scale
         : mapping != half_pixel && to == 1 ? 0
         : mapping == align_corners         ? at * static_cast<Real>(from - 1) / static_cast<Real>(to - 1)
                                            : (at + kHalf) / scale - kHalf;
}

double source_position(std::int64_t index, std::int64_t from, std::int64_t to, std::size_t axis,
                       const Resizing& resizing) {
  using Sampling = Resizing::Sampling;
  const bool has_scale = !resizing.scales.empty();
  const double scale =
      has_scale ? resizing.scales[axis] : static_cast<double>(to) / static_cast<double>(from);
  const Sampling sampling = resizing.sampling != Sampling::by_scale ? resizing.sampling
                            : scale < 1                             ? Sampling::ceil
                                                                    : Sampling::floor;
  // A stated scale is a float, and in float 3 / 0.6 is 5. In double it is less, and rounds to another
  // element.
  const double position = has_scale && sampling != Sampling::linear
                              ? mapped_position(index, from, to, static_cast<float>(scale), resizing.mapping)
                              : mapped_position(index, from, to, scale, resizing.mapping);
  const double sampled = sampling == Sampling::round_prefer_floor  ? std::ceil(position - kHalfway)
                         : sampling == Sampling::round_prefer_ceil ? std::floor(position + kHalfway)
                         : sampling == Sampling::floor             ? std::floor(position)
                         : sampling == Sampling::ceil              ? std::ceil(position)
                                                                   : position;
  return std::clamp(sampled, 0.0, static_cast<double>(from - 1));
}

}  // namespace

HostOp softmax_op(const Shape& from, std::int64_t axis, double beta) {
  const std::int64_t length = from[axis_of(axis, from.size())];
  const std::int64_t step = elements_after(from, axis_of(axis, from.size()));
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals values = inputs[0];
    for (std::int64_t line = 0; line < std::ssize(values) / length; ++line) {
      const auto at = [&](std::int64_t index) -> double& {
        return values[(line / step * length + index) * step + line % step];
      };
      double most = -kInfinity;
      double sum = 0;
      for (std::int64_t index = 0; index < length; ++index) most = std::max(most, at(index) *= beta);
      for (std::int64_t index = 0; index < length; ++index) sum += at(index) = std::exp(at(index) - most);
      for (std::int64_t index = 0; index < length; ++index) at(index) /= sum;
    }
    return values;
  };
  return {"softmax", from, compute};
}

HostOp mean_op(const Shape& from, const Shape& axes, bool keeps_axes) {
  Shape reduced = from;
  Shape to = from;
  for (const std::int64_t axis : axes) {
    reduced[axis_of(axis, from.size())] = 1;
    to[axis_of(axis, from.size())] = -1;
  }
  std::erase(to, -1);
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals sums(element_count(reduced));
    for (std::int64_t index = 0; index < std::ssize(inputs[0]); ++index)
      sums[broadcast_index(index, from, reduced)] += inputs[0][index];
    for (double& sum : sums) sum /= static_cast<double>(inputs[0].size()) / static_cast<double>(sums.size());
    return sums;
  };
  return {"mean", keeps_axes ? reduced : to, compute};
}

Shape same_pads(const Image& image, const Shape& size, const Shape& stride, const Shape& dilation) {
  Shape pads;
  for (const std::size_t axis : {0, 1}) {
    const std::int64_t extent = axis == 0 ? image.h : image.w;
    const std::int64_t total = std::max<std::int64_t>(0, (ceil_div(extent, stride[axis]) - 1) * stride[axis] +
                                                             (size[axis] - 1) * dilation[axis] + 1 - extent);
    pads.insert(pads.end(), {total / 2, total - total / 2});
  }
  return pads;
}

HostOp pool_op(const Shape& from, const Pooling& pooling) {
  if (from.size() != 4) throw CaseError("shape", "pooling needs four axes, not " + shape_text(from));
  const Image image = Image::of(from, pooling.layout);
  const Image pooled{image.n, pooled_extent(image.h, pooling, 0), pooled_extent(image.w, pooling, 1), image.c,
                     image.layout};
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals output(element_count(pooled.shape()));
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      const Shape at = coordinates_of(index, {pooled.n, pooled.h, pooled.w, pooled.c});
      output[pooled.index(at[0], at[1], at[2], at[3])] = pooled_value(inputs[0], image, pooling, at);
    }
    return output;
  };
  return {pooling.is_max ? "max_pool" : "average_pool", pooled.shape(), compute};
}

HostOp resize_op(const Shape& from, const Shape& to, const Resizing& resizing) {
  if (to.size() != from.size() || std::ranges::any_of(to, [](std::int64_t extent) { return extent < 1; }))
    throw CaseError("shape", fmt::format("{} cannot be resized to {}", shape_text(from), shape_text(to)));
  // One axis after the other.
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals values = inputs[0];
    for (std::size_t axis = 0; axis < from.size(); ++axis) {
      Reals positions(to[axis]);
      for (std::int64_t index = 0; index < to[axis]; ++index)
        positions[index] = source_position(index, from[axis], to[axis], axis, resizing);
      const std::int64_t step = elements_after(from, axis);
      Reals next(std::ssize(values) / from[axis] * to[axis]);
      for (std::int64_t index = 0; index < std::ssize(next); ++index) {
        const double position = positions[index / step % to[axis]];
        const std::int64_t below =
            (index / step / to[axis] * from[axis] + static_cast<std::int64_t>(position)) * step +
            index % step;
        const double past = position - std::floor(position);
        next[index] = past == 0 ? values[below] : std::lerp(values[below], values[below + step], past);
      }
      values = std::move(next);
    }
    return values;
  };
  return {"resize", to, compute};
}

}  // namespace fuselab
