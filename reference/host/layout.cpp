// The host operators that only move elements.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reference/host/host_op.h"

namespace fuselab {
namespace {

constexpr std::int64_t kOutside = -1;

// `offset` says what a position along one of the output's axes adds to the index of the input's element. It
// is kOutside where the output holds `fill`.
HostOp gathering(std::string name, const Shape& to,
                 std::function<std::int64_t(std::size_t axis, std::int64_t position)> offset,
                 double fill = 0) {
  const auto compute = [=, offset = std::move(offset)](const std::vector<Reals>& inputs) {
    Shape sources{0};
    if (element_count(to) == 0) return Reals{};
    for (std::size_t axis = 0; axis < to.size(); ++axis) {
      Shape steps = counting(0, to[axis]);
      for (std::int64_t& step : steps) step = offset(axis, step);
      Shape inner;
      inner.reserve(sources.size() * steps.size());
      for (const std::int64_t source : sources) {
        for (const std::int64_t step : steps)
          inner.push_back(source == kOutside || step == kOutside ? kOutside : source + step);
      }
      sources = std::move(inner);
    }
    Reals output(sources.size());
    std::ranges::transform(sources, output.begin(), [&](std::int64_t source) {
      return source == kOutside ? fill : inputs[0][source];
    });
    return output;
  };
  return {std::move(name), to, compute, true};
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size());
  for (std::size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = elements_after(shape, axis);
  return strides;
}

}  // namespace

Shape inverse_order(const Shape& order) {
  Shape inverse(order.size());
  for (std::int64_t axis = 0; axis < std::ssize(order); ++axis) inverse[order[axis]] = axis;
  return inverse;
}

Shape counting(std::int64_t begin, std::int64_t end, std::int64_t step) {
  Shape numbers;
  for (std::int64_t number = begin; step > 0 ? number < end : number > end; number += step)
    numbers.push_back(number);
  return numbers;
}

Shape with_rank(Shape shape, std::size_t rank) {
  if (rank > shape.size()) shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

std::size_t axis_of(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count)
    throw CaseError("axis", fmt::format("a tensor of rank {} has no axis {}", rank, axis));
  return axis < 0 ? axis + count : axis;
}

Shape common_shape(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    common = with_rank(common, shape.size());
    for (std::size_t dimension = 0; dimension < shape.size(); ++dimension) {
      std::int64_t& extent = common[common.size() - 1 - dimension];
      const std::int64_t own = extent_from_last(shape, dimension);
      if (own != extent && own != 1 && extent != 1)
        throw CaseError("shape", fmt::format("{} and {} cannot broadcast", shape_text(shapes.front()),
                                             shape_text(shape)));
      if (own != 1) extent = own;
    }
  }
  return common;
}

std::int64_t elements_after(const Shape& shape, std::size_t axis) {
  return element_count({shape.begin() + static_cast<std::ptrdiff_t>(axis) + 1, shape.end()});
}

HostOp reshape_op(const Shape& from, Shape to) {
  const Shape stated = to;
  double known = 1;
  for (const std::int64_t extent : to)
    known *= extent == -1 ? 1 : static_cast<double>(std::max<std::int64_t>(extent, 0));
  const auto size = static_cast<double>(element_count(from));
  if (const auto open = std::ranges::find(to, -1); open != to.end() && known > 0) {
    *open = static_cast<std::int64_t>(size / known);
    known *= static_cast<double>(*open);
  }
  if (known != size || std::ranges::count(to, -1) > 0)
    throw CaseError("shape",
                    fmt::format("{} cannot be reshaped to {}", shape_text(from), shape_text(stated)));
  return {"reshape", to, [](const std::vector<Reals>& inputs) { return inputs[0]; }, true};
}

HostOp transpose_op(const Shape& from, const Shape& order) {
  if (!std::ranges::is_permutation(order, counting(0, std::ssize(from))))
    throw CaseError("order", fmt::format("[{}] is no order of {} axes", fmt::join(order, ", "), from.size()));
  HostOp host_op =
      gathering("transpose", permute(from, order),
                [strides = permute(strides_of(from), order)](std::size_t axis, std::int64_t position) {
                  return position * strides[axis];
                });
  host_op.order = order;
  return host_op;
}

HostOp concat_op(const std::vector<Shape>& parts, std::int64_t axis) {
  const std::size_t along = axis_of(axis, parts.front().size());
  Shape to = parts.front();
  to[along] = 0;
  for (const Shape& part : parts) {
    Shape alike = part;
    if (alike.size() == to.size()) alike[along] = to[along];
    if (alike != to)
      throw CaseError("axis", fmt::format("{} and {} cannot be joined along axis {}",
                                          shape_text(parts.front()), shape_text(part), axis));
    to[along] += part[along];
  }
  const std::int64_t outer = element_count({to.begin(), to.begin() + static_cast<std::ptrdiff_t>(along)});
  const auto compute = [outer](const std::vector<Reals>& inputs) {
    Reals output;
    for (std::int64_t row = 0; row < outer; ++row) {
      for (const Reals& input : inputs) {
        const std::int64_t length = std::ssize(input) / outer;
        output.insert(output.end(), input.begin() + row * length, input.begin() + (row + 1) * length);
      }
    }
    return output;
  };
  HostOp host_op{"concat", to, compute, true};
  host_op.permuted = [=](const Shape& order) {
    std::vector<Shape> moved = parts;
    for (Shape& part : moved) part = permute(part, order);
    return concat_op(moved, inverse_order(order)[along]);
  };
  return host_op;
}

HostOp take_op(const Shape& from, std::int64_t axis, const Shape& positions) {
  const std::size_t along = axis_of(axis, from.size());
  for (const std::int64_t position : positions) {
    if (position < -from[along] || position >= from[along])
      throw CaseError("axis",
                      fmt::format("axis {} of {} has no position {}", axis, shape_text(from), position));
  }
  Shape to = from;
  to[along] = std::ssize(positions);
  HostOp host_op = gathering("slice", to, [=, strides = strides_of(from)](std::size_t own, std::int64_t at) {
    return (own == along ? (positions[at] + from[along]) % from[along] : at) * strides[own];
  });
  host_op.permuted = [=](const Shape& order) {
    return take_op(permute(from, order), inverse_order(order)[along], positions);
  };
  return host_op;
}

HostOp repeat_op(const Shape& from, const Shape& to) {
  const Shape own = with_rank(from, to.size());
  if (!std::ranges::equal(own, to, [](std::int64_t part, std::int64_t whole) {
        return whole == 0 || (part > 0 && whole > 0 && whole % part == 0);
      }))
    throw CaseError("shape",
                    fmt::format("{} cannot be repeated to give {}", shape_text(from), shape_text(to)));
  return gathering("repeat", to, [own, strides = strides_of(own)](std::size_t axis, std::int64_t position) {
    return position % own[axis] * strides[axis];
  });
}

HostOp pad_op(const Shape& from, const Shape& before, const Shape& after, PadMode mode, double value,
              double zero) {
  if (before.size() != from.size() || after.size() != from.size())
    throw CaseError("padding",
                    fmt::format("each of the {} axes needs a pad before it and one after it", from.size()));
  Shape to = from;
  for (std::size_t axis = 0; axis < from.size(); ++axis) {
    to[axis] += before[axis] + after[axis];
    if (std::min(from[axis], to[axis]) < 1) throw CaseError("padding", "fuselab computes no empty tensors");
    if (mode == PadMode::reflect && std::max(before[axis], after[axis]) >= from[axis])
      throw CaseError("padding",
                      fmt::format("the pads of axis {} do not suit its extent of {}", axis, from[axis]));
  }
  const auto offset = [=, strides = strides_of(from)](std::size_t axis, std::int64_t at) {
    const std::int64_t position = at - before[axis];
    const std::int64_t edge = std::clamp<std::int64_t>(position, 0, from[axis] - 1);
    if (edge != position && mode == PadMode::constant) return kOutside;
    return (mode == PadMode::reflect ? 2 * edge - position : edge) * strides[axis];
  };
  HostOp host_op = gathering("pad", to, offset, value);
  host_op.permuted = [=](const Shape& order) {
    return pad_op(permute(from, order), permute(before, order), permute(after, order), mode, value, zero);
  };
  host_op.only_moves = mode != PadMode::constant;
  const auto crops = [](std::int64_t pad) { return pad < 0; };
  if (mode == PadMode::constant && value == zero && std::ranges::none_of(before, crops) &&
      std::ranges::none_of(after, crops))
    host_op.zeros = {before, after};
  return host_op;
}

}  // namespace fuselab
