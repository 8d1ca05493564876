#include "reference/common/geometry.h"

#include <fmt/format.h>

namespace fuselab {

Image Image::of(const Shape& shape, Layout layout) {
  if (layout == Layout::samples && shape.size() > 1) {
    Image image = of(Shape(shape.begin() + 1, shape.end()), Layout::nhwc);
    image.h *= image.n;
    image.n = shape.front();
    return image;
  }
  const std::int64_t first = extent_from_last(shape, 0);
  const std::int64_t second = extent_from_last(shape, 1);
  const std::int64_t third = extent_from_last(shape, 2);
  const std::int64_t batch = element_count(shape) / (first * second * third);
  return layout == Layout::nchw ? Image{batch, second, first, third, layout}
                                : Image{batch, third, second, first, layout};
}

Image Image::of(const Case& c) {
  if (c.shape.size() != 4) {
    throw CaseError("shape", fmt::format("{} needs four extents in {} order, not {}", c.op->info().name,
                                         c.choice("layout"), shape_text(c.shape)));
  }
  return of(c.shape, layout_of(c));
}

std::vector<Axis> Image::axes() const {
  const Axis batch{.value = n, .sweep = 3, .small = 1, .vector_and_tail = 2, .large = 1};
  const Axis rows{.value = h, .sweep = 9, .small = 2, .vector_and_tail = 5, .large = 257, .extended = 19};
  if (layout == Layout::nchw) {
    return {batch,
            rows,
            {.value = w, .sweep = 33, .small = 5, .vector_and_tail = 19, .large = 259, .extended = 37},
            {.value = c, .sweep = 9, .small = 2, .vector_and_tail = 5, .large = 17}};
  }
  return {batch,
          rows,
          {.value = w, .sweep = 9, .small = 3, .vector_and_tail = 6, .large = 259, .extended = 19},
          {.value = c, .sweep = 33, .small = 5, .vector_and_tail = 19, .large = 17}};
}

Field layout_field() { return choice_field("layout", {"nhwc", "nchw"}); }

Layout layout_of(const Case& c) { return c.choice("layout") == "nchw" ? Layout::nchw : Layout::nhwc; }

void resize_image(Case& c, const Shape& extents) {
  c.shape = Image{extents[0], extents[1], extents[2], extents[3], layout_of(c)}.shape();
}

std::vector<Axis> plain_axes(const Shape& shape) {
  std::vector<Axis> axes;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    // Neighbours differ, so that swapped strides show.
    const std::int64_t parity = static_cast<std::int64_t>(shape.size() - axis) % 2;
    axes.push_back({.value = shape[axis], .sweep = 4, .small = 1 + parity, .vector_and_tail = 3 - parity});
  }
  axes.back() = {.value = shape.back(),
                 .sweep = 33,
                 .small = 5,
                 .vector_and_tail = 37,
                 .large = 1048583,
                 .extended = 4100};
  if (shape.size() > 1) {
    // More rows than 16 bits can count.
    axes.back().large = 15;
    axes[shape.size() - 2].large = 70001;
    axes[shape.size() - 2].extended = 19;
  }
  return axes;
}

std::vector<Case> other_ranks(const Case& c, std::size_t least_rank, std::size_t most_rank) {
  std::vector<Case> forms;
  for (std::size_t rank = least_rank; rank <= most_rank; ++rank) {
    if (rank == c.shape.size()) continue;
    forms.push_back(c);
    forms.back().shape = Shape(rank, 2);
  }
  return forms;
}

}  // namespace fuselab
