#pragma once

#include "reference/common/operator.h"

namespace fuselab {

// A batch of feature maps in either layout.
struct Image {
  std::int64_t n = 1;
  std::int64_t h = 1;
  std::int64_t w = 1;
  std::int64_t c = 1;
  Layout layout = Layout::nhwc;

  // Extents that a shape lacks are 1, and those beyond the fourth count as batch.
  static Image of(const Shape& shape, Layout layout);
  // The case's `shape` and `layout`; throws CaseError unless it has four extents.
  static Image of(const Case& c);

  Shape shape() const { return layout == Layout::nchw ? Shape{n, c, h, w} : Shape{n, h, w, c}; }
  TensorSpec spec(DType type) const { return {shape(), type, layout}; }

  std::int64_t index(std::int64_t sample, std::int64_t row, std::int64_t column, std::int64_t channel) const {
    return layout == Layout::nchw ? ((sample * c + channel) * h + row) * w + column
                                  : ((sample * h + row) * w + column) * c + channel;
  }
  std::int64_t channel_step() const { return layout == Layout::nchw ? h * w : 1; }
  std::int64_t channel_of(std::int64_t index) const { return index / channel_step() % c; }

  // In the order n, h, w, c.
  std::vector<Axis> axes() const;
};

Field layout_field();
Layout layout_of(const Case& c);
// Sets `shape` from extents in the order n, h, w, c.
void resize_image(Case& c, const Shape& extents);

// A per-channel vector, or an absent tensor.
inline TensorSpec vector_spec(std::int64_t length, DType type, bool present = true) {
  return {present ? Shape{length} : Shape{}, type};
}

// One axis for each extent of a shape that has no layout.
std::vector<Axis> plain_axes(const Shape& shape);
// The case with a shape of every other rank.
std::vector<Case> other_ranks(const Case& c, std::size_t least_rank, std::size_t most_rank);

}  // namespace fuselab
