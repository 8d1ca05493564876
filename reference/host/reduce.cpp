// The host operators that compute.
#include <fmt/format.h>

#include <algorithm>
#include <tuple>
#include <utility>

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

// Along one axis of a window: the positions that lie in the image, and how many taps an average counts.
struct Taps {
  Shape inside;
  double counted = 0;
};

std::vector<Taps> taps_along(std::size_t axis, std::int64_t extent, const Pooling& pooling) {
  std::vector<Taps> windows(pooled_extent(extent, pooling, axis));
  for (std::int64_t output = 0; output < std::ssize(windows); ++output) {
    for (std::int64_t tap = 0; tap < pooling.size[axis]; ++tap) {
      const std::int64_t at =
          output * pooling.stride[axis] - pooling.pads[2 * axis] + tap * pooling.dilation[axis];
      const bool is_inside = at >= 0 && at < extent;
      if (is_inside) windows[output].inside.push_back(at);
      if (is_inside || (pooling.counts_padding && at < extent + pooling.pads[2 * axis + 1]))
        ++windows[output].counted;
    }
  }
  return windows;
}

// A NaN stays.
double larger(double most, double value) { return std::isnan(value) ? value : std::max(most, value); }

struct Reduction {
  double start;
  double (*step)(double so_far, double value);
};

Reduction reduction_named(const std::string& name) {
  if (name.ends_with("max")) return {-kInfinity, larger};
  if (name.ends_with("min"))
    return {kInfinity, [](double least, double value) { return -larger(-least, -value); }};
  if (name == "prod") return {1, [](double product, double value) { return product * value; }};
  return {0, [](double sum, double value) { return sum + value; }};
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

HostOp reduce_op(const std::string& name, const Shape& from, const Shape& axes, bool keeps_axes) {
  Shape reduced = from;
  Shape within(from.size(), 1);
  Shape to = from;
  for (const std::int64_t stated : axes) {
    const std::size_t axis = axis_of(stated, from.size());
    std::tie(reduced[axis], within[axis], to[axis]) = std::tuple(1, from[axis], -1);
  }
  std::erase(to, -1);
  const auto compute = [=, reduction = reduction_named(name)](const std::vector<Reals>& inputs) {
    Reals results(element_count(reduced), reduction.start);
    Reals positions(name.starts_with("arg") ? results.size() : 0);
    for (std::int64_t index = 0; index < std::ssize(inputs[0]); ++index) {
      const std::int64_t place = broadcast_index(index, from, reduced);
      const double before = std::exchange(results[place], reduction.step(results[place], inputs[0][index]));
      if (!positions.empty() && before != results[place] && !std::isnan(before))
        positions[place] = static_cast<double>(broadcast_index(index, from, within));
    }
    for (double& result : results) result /= name == "mean" ? static_cast<double>(element_count(within)) : 1;
    return positions.empty() ? results : positions;
  };
  HostOp host_op{name, keeps_axes ? reduced : to, compute};
  if (keeps_axes)
    host_op.permuted = [=](const Shape& order) {
      Shape moved = axes;
      for (std::int64_t& axis : moved) axis = inverse_order(order)[axis_of(axis, from.size())];
      return reduce_op(name, permute(from, order), moved, true);
    };
  return host_op;
}

HostOp running_sum_op(const Shape& from, std::int64_t axis, bool includes_own) {
  const std::size_t along = axis_of(axis, from.size());
  const auto compute = [=, step = elements_after(from, along)](const std::vector<Reals>& inputs) {
    Reals sums = includes_own ? inputs[0] : Reals(inputs[0].size());
    for (std::int64_t index = 0; index < std::ssize(sums); ++index) {
      if (index / step % from[along] > 0)
        sums[index] += sums[index - step] + (includes_own ? 0 : inputs[0][index - step]);
    }
    return sums;
  };
  return {"running_sum", from, compute};
}

HostOp top_positions_op(const Shape& from, std::int64_t axis, std::int64_t count, bool takes_largest) {
  const std::size_t along = axis_of(axis, from.size());
  if (count < 0 || count > from[along])
    throw CaseError("", fmt::format("an axis of {} does not have {} elements", from[along], count));
  Shape to = from;
  to[along] = count;
  const auto compute = [=, step = elements_after(from, along)](const std::vector<Reals>& inputs) {
    Reals output(element_count(to));
    for (std::int64_t line = 0; line < std::ssize(inputs[0]) / from[along]; ++line) {
      const auto index_of = [&](std::int64_t position, std::int64_t extent) {
        return (line / step * extent + position) * step + line % step;
      };
      Shape order = counting(0, from[along]);
      std::ranges::stable_sort(order, {}, [&](std::int64_t position) {
        const double value = inputs[0][index_of(position, from[along])];
        return (takes_largest ? -1 : 1) * (std::isnan(value) ? kInfinity : value);
      });
      for (std::int64_t rank = 0; rank < count; ++rank)
        output[index_of(rank, count)] = static_cast<double>(order[rank]);
    }
    return output;
  };
  return {"top_positions", to, compute};
}

HostOp local_response_op(const Shape& from, std::int64_t size, double bias, double scale, double power) {
  const std::int64_t channels = from[axis_of(1, from.size())];
  const auto compute = [=, step = elements_after(from, 1)](const std::vector<Reals>& inputs) {
    Reals output = inputs[0];
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      const std::int64_t channel = index / step % channels;
      double squares = 0;
      for (std::int64_t by = -std::min(channel, (size - 1) / 2); by <= size / 2 && channel + by < channels;
           ++by)
        squares += inputs[0][index + by * step] * inputs[0][index + by * step];
      output[index] /= std::pow(bias + scale * squares, power);
    }
    return output;
  };
  return {"local_response", from, compute};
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
    const std::vector<Taps> rows = taps_along(0, image.h, pooling);
    const std::vector<Taps> columns = taps_along(1, image.w, pooling);
    const Reduction reduction = reduction_named(pooling.is_max ? "max" : "sum");
    Reals output(element_count(pooled.shape()));
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      const Shape at = coordinates_of(index, {pooled.n, pooled.h, pooled.w, pooled.c});
      double result = reduction.start;
      for (const std::int64_t row : rows[at[1]].inside) {
        for (const std::int64_t column : columns[at[2]].inside)
          result = reduction.step(result, inputs[0][image.index(at[0], row, column, at[3])]);
      }
      output[pooled.index(at[0], at[1], at[2], at[3])] =
          pooling.is_max ? result : result / (rows[at[1]].counted * columns[at[2]].counted);
    }
    return output;
  };
  HostOp host_op{pooling.is_max ? "max_pool" : "average_pool", pooled.shape(), compute};
  host_op.permuted = [=](const Shape& order) {
    Pooling other = pooling;
    other.layout = pooling.layout == Layout::nchw ? Layout::nhwc : Layout::nchw;
    // No shape suits the empty operator, so it is never taken.
    return order == order_into(other.layout) ? pool_op(permute(from, order), other) : HostOp{};
  };
  return host_op;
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
  HostOp host_op{"resize", to, compute};
  host_op.permuted = [=](const Shape& order) {
    Resizing moved = resizing;
    if (!moved.scales.empty()) moved.scales = permute(moved.scales, order);
    return resize_op(permute(from, order), permute(to, order), moved);
  };
  return host_op;
}

}  // namespace fuselab
