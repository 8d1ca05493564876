#pragma once

#include "reference/common/weighted.h"

namespace fuselab {

// How a filter slides along one axis.
struct Slide {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  std::int64_t before = 0;
  std::int64_t after = 0;
  std::int64_t outputs = 1;

  std::int64_t span() const { return dilation * (size - 1) + 1; }
  // Negative, or past the input, for a tap in the padding.
  std::int64_t position(std::int64_t output, std::int64_t tap) const {
    return output * stride - before + tap * dilation;
  }
};

// What depthwise and conv share: a filter that slides over the rows and columns of an image.
class WindowOperator : public WeightedOperator {
 public:
  // `channels` is the field that decides the output's channels.
  WindowOperator(std::string name, std::string summary, Field channels,
                 const std::vector<Field>& further = {});

  std::vector<double> symbols(const Case& c) const final;
  std::vector<Axis> axes(const Case& c) const override;
  void resize(Case& c, const Shape& extents) const override;
  std::vector<Case> usual_forms(const Case& c) const final;
  void shorten_sum(Case& c) const final;

 protected:
  // Axis 0 is the height and 1 the width. Throws CaseError if the filter does not fit.
  static Slide slide(const Case& c, std::size_t axis);
  static Image output_image(const Case& c, std::int64_t channels);
  // With the output's extents and the taps of these filters. The channels are left to the caller.
  static ProductLayout sliding_layout(const Case& c, const Image& filters, std::int64_t channels);
  void validate(Case& c) const final;
};

}  // namespace fuselab
