// The host operators that only move elements.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "reference/host/host_op.h"

namespace fuselab {
namespace {

// Each output element is the input's at the coordinates that `source` changes its own into, or `fill`
// where that returns false.
HostOp gathering(std::string name, const Shape& from, const Shape& to, std::function<bool(Shape&)> source,
                 double fill = 0) {
  const auto compute = [=, source = std::move(source)](const std::vector<Reals>& inputs) {
    Reals output(element_count(to), fill);
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      Shape at = coordinates_of(index, to);
      if (!source(at)) continue;
      std::int64_t position = 0;
      for (std::size_t axis = 0; axis < from.size(); ++axis) position = position * from[axis] + at[axis];
      output[index] = inputs[0][position];
    }
    return output;
  };
  return {std::move(name), to, compute, true};
}

}  // namespace

std::size_t axis_of(std::int64_t axis, std::size_t rank) {
  const auto count = static_cast<std::int64_t>(rank);
  if (axis < -count || axis >= count)
    throw CaseError("axis", fmt::format("a tensor of rank {} has no axis {}", rank, axis));
  return axis < 0 ? axis + count : axis;
}

Shape common_shape(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    if (shape.size() > common.size()) common.insert(common.begin(), shape.size() - common.size(), 1);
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
  Shape axes(from.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (!std::ranges::is_permutation(order, axes))
    throw CaseError("order", fmt::format("[{}] is no order of {} axes", fmt::join(order, ", "), from.size()));
  Shape to;
  for (const std::int64_t axis : order) to.push_back(from[axis]);
  return gathering("transpose", from, to, [order](Shape& at) {
    const Shape own = at;
    for (std::size_t axis = 0; axis < own.size(); ++axis) at[order[axis]] = own[axis];
    return true;
  });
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
  return {"concat", to, compute, true};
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
  return gathering("slice", from, to, [=](Shape& at) {
    at[along] = (positions[at[along]] + from[along]) % from[along];
    return true;
  });
}

HostOp fill_op(const Shape& to) {
  if (std::ranges::any_of(to, [](std::int64_t extent) { return extent < 0; }))
    throw CaseError("shape", "a tensor cannot be " + shape_text(to));
  return {"fill", to,
          [to](const std::vector<Reals>& inputs) { return Reals(element_count(to), inputs[0][0]); }, true};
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
  const auto source = [=](Shape& at) {
    for (std::size_t axis = 0; axis < at.size(); ++axis) {
      const std::int64_t position = at[axis] - before[axis];
      const std::int64_t edge = std::clamp<std::int64_t>(position, 0, from[axis] - 1);
      if (edge != position && mode == PadMode::constant) return false;
      at[axis] = mode == PadMode::reflect ? 2 * edge - position : edge;
    }
    return true;
  };
  HostOp host_op = gathering("pad", from, to, source, value);
  host_op.only_moves = mode != PadMode::constant;
  const auto crops = [](std::int64_t pad) { return pad < 0; };
  if (mode == PadMode::constant && value == zero && std::ranges::none_of(before, crops) &&
      std::ranges::none_of(after, crops))
    host_op.zeros = {before, after};
  return host_op;
}

}  // namespace fuselab
