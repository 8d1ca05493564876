// The host operators that take positions as an input.
#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "reference/host/host_op.h"

namespace fuselab {
namespace {

// The index of a block of elements, from its positions along axes with these extents.
std::optional<std::int64_t> block_at(const double* positions, const Shape& extents) {
  std::int64_t block = 0;
  for (const std::int64_t extent : extents) {
    const auto position = static_cast<std::int64_t>(*positions++);
    if (position < -extent || position >= extent) return std::nullopt;
    block = block * extent + (position + extent) % extent;
  }
  return block;
}

// Every `extents.size()` positions choose a block of `length` elements, in each part of the input that such
// blocks make up.
HostOp gather_blocks(const Shape& to, const Shape& extents, std::int64_t length) {
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals output;
    for (auto part = inputs[0].begin(); part != inputs[0].end(); part += element_count(extents) * length) {
      for (std::size_t row = 0; row < inputs[1].size(); row += extents.size()) {
        output.resize(output.size() + length);
        if (const auto block = block_at(&inputs[1][row], extents))
          std::copy_n(part + *block * length, length, output.end() - length);
      }
    }
    return output;
  };
  return {"gather", to, compute};
}

Shape indexed_extents(const Shape& from, const Shape& of_positions) {
  if (of_positions.empty() || of_positions.back() < 1 || of_positions.back() > std::ssize(from))
    throw CaseError("",
                    fmt::format("indices of {} do not suit {}", shape_text(of_positions), shape_text(from)));
  return {from.begin(), from.begin() + of_positions.back()};
}

}  // namespace

HostOp gather_op(const Shape& from, std::int64_t axis, const Shape& of_positions) {
  const std::size_t along = axis_of(axis, from.size());
  Shape to = from;
  to.insert(to.erase(to.begin() + static_cast<std::ptrdiff_t>(along)), of_positions.begin(),
            of_positions.end());
  return gather_blocks(to, {from[along]}, elements_after(from, along));
}

HostOp gather_elements_op(const Shape& from, std::int64_t axis, const Shape& of_positions) {
  const std::size_t along = axis_of(axis, from.size());
  Shape most = from;
  most[along] = element_count(of_positions);
  if (!std::ranges::equal(of_positions, most, std::less_equal<>()))
    throw CaseError("",
                    fmt::format("indices of {} do not suit {}", shape_text(of_positions), shape_text(from)));
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals output(inputs[1].size());
    for (std::int64_t index = 0; index < std::ssize(output); ++index) {
      const Shape own = coordinates_of(index, of_positions);
      Reals positions(own.begin(), own.end());
      positions[along] = inputs[1][index];
      if (const auto source = block_at(positions.data(), from)) output[index] = inputs[0][*source];
    }
    return output;
  };
  return {"gather", of_positions, compute};
}

HostOp gather_rows_op(const Shape& from, const Shape& of_positions) {
  const Shape extents = indexed_extents(from, of_positions);
  Shape to(of_positions.begin(), of_positions.end() - 1);
  to.insert(to.end(), from.begin() + std::ssize(extents), from.end());
  return gather_blocks(to, extents, elements_after(from, extents.size() - 1));
}

HostOp scatter_rows_op(const Shape& from, const Shape& of_positions) {
  const Shape extents = indexed_extents(from, of_positions);
  const auto compute = [=,
                        length = elements_after(from, extents.size() - 1)](const std::vector<Reals>& inputs) {
    Reals output = inputs[0];
    for (std::int64_t row = 0; row * length < std::ssize(inputs[2]); ++row) {
      if (const auto block = block_at(&inputs[1][row * extents.size()], extents))
        std::copy_n(inputs[2].begin() + row * length, length, output.begin() + *block * length);
    }
    return output;
  };
  return {"scatter", from, compute};
}

}  // namespace fuselab
