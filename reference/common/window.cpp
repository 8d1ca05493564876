#include "reference/common/window.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

std::vector<Field> window_fields(Field channels, const std::vector<Field>& further) {
  const Shape ones{1, 1};
  std::vector<Field> fields{
      layout_field(),
      {"kernel_size",
       FieldKind::pair,
       std::nullopt,
       {ones, Shape{3, 3}, Shape{2, 3}, Shape{3, 2}, Shape{1, 4}, Shape{4, 1}, Shape{5, 5}}},
      {"stride", FieldKind::pair, ones, {ones, Shape{2, 2}, Shape{1, 2}, Shape{2, 1}, Shape{3, 4}}},
      {"padding",
       FieldKind::padding,
       std::string("valid"),
       {std::string("valid"), std::string("same"), Shape{1, 1, 1, 1}, Shape{0, 1, 2, 0}, Shape{2, 0, 0, 1},
        Shape{3, 4, 4, 3}}},
      {"dilation", FieldKind::pair, ones, {ones, Shape{2, 2}, Shape{1, 2}, Shape{3, 1}}},
      std::move(channels),
      flag_field("has_bias"),
  };
  fields.insert(fields.end(), further.begin(), further.end());
  return fields;
}

bool pads_to_same(const Case& c) {
  const auto* name = std::get_if<std::string>(&c.fields.at("padding"));
  return name != nullptr && *name == "same";
}

// Everything that does not depend on the input's extent.
Slide stated_slide(const Case& c, std::size_t axis) {
  Slide slide{c.extents("kernel_size")[axis], c.extents("stride")[axis], c.extents("dilation")[axis]};
  if (const auto* pads = std::get_if<Shape>(&c.fields.at("padding"))) {
    slide.before = (*pads)[2 * axis];
    slide.after = (*pads)[2 * axis + 1];
  }
  return slide;
}

std::int64_t least_input(const Case& c, std::size_t axis) {
  const Slide slide = stated_slide(c, axis);
  return pads_to_same(c) ? 1 : std::max<std::int64_t>(1, slide.span() - slide.before - slide.after);
}

}  // namespace

WindowOperator::WindowOperator(std::string name, std::string summary, Field channels,
                               const std::vector<Field>& further)
    : WeightedOperator(std::move(name), std::move(summary), window_fields(std::move(channels), further),
                       {"kernel_h", "kernel_w", "stride_h", "stride_w", "dilation_h", "dilation_w", "pad_top",
                        "pad_bottom", "pad_left", "pad_right"}) {}

Slide WindowOperator::slide(const Case& c, std::size_t axis) {
  const Image image = Image::of(c);
  const std::int64_t extent = axis == 0 ? image.h : image.w;
  Slide slide = stated_slide(c, axis);
  if (pads_to_same(c)) {
    const std::int64_t total = std::max<std::int64_t>(
        0, (ceil_div(extent, slide.stride) - 1) * slide.stride + slide.span() - extent);
    slide.before = total / 2;
    slide.after = total - slide.before;
  }
  const std::int64_t padded = extent + slide.before + slide.after;
  if (padded < slide.span()) {
    throw CaseError("kernel_size", fmt::format("the filter spans {} {}, but the padded input has only {}",
                                               slide.span(), axis == 0 ? "rows" : "columns", padded));
  }
  slide.outputs = (padded - slide.span()) / slide.stride + 1;
  return slide;
}

Image WindowOperator::output_image(const Case& c, std::int64_t channels) {
  return {Image::of(c).n, slide(c, 0).outputs, slide(c, 1).outputs, channels, layout_of(c)};
}

void WindowOperator::validate(Case& c) const {
  FieldValue& padding = c.fields.at("padding");
  const auto* pads = std::get_if<Shape>(&padding);
  if (pads != nullptr && std::ranges::max(*pads) == 0) padding = std::string("valid");
  WeightedOperator::validate(c);
}

std::vector<double> WindowOperator::symbols(const Case& c) const {
  const Slide rows = slide(c, 0);
  const Slide columns = slide(c, 1);
  const Shape values{rows.size,        columns.size, rows.stride, columns.stride, rows.dilation,
                     columns.dilation, rows.before,  rows.after,  columns.before, columns.after};
  return {values.begin(), values.end()};
}

// Rows and columns count from the least that the filter needs, so that every value is a valid case.
std::vector<Axis> WindowOperator::axes(const Case& c) const {
  std::vector<Axis> axes = Image::of(c).axes();
  for (const std::size_t axis : {0, 1}) {
    Axis& spatial = axes[axis + 1];
    spatial.value -= least_input(c, axis) - 1;
    spatial.step = c.extents("stride")[axis];
  }
  return axes;
}

void WindowOperator::resize(Case& c, const Shape& extents) const {
  resize_image(
      c, {extents[0], extents[1] + least_input(c, 0) - 1, extents[2] + least_input(c, 1) - 1, extents[3]});
}

std::vector<Case> WindowOperator::usual_forms(const Case& c) const {
  std::vector<Case> forms;
  for (const std::int64_t size : {1, 2, 3, 5, 7}) {
    for (const std::int64_t stride : {1, 2}) {
      // "same" pads a single tap with nothing.
      for (const FieldValue& padding : {FieldValue(std::string("valid")),
                                        size == 1 ? FieldValue(Shape{1, 1, 1, 1}) : std::string("same")}) {
        Case& form = forms.emplace_back(c);
        form.fields.at("kernel_size") = Shape{size, size};
        form.fields.at("stride") = Shape{stride, stride};
        form.fields.at("dilation") = Shape{1, 1};
        form.fields.at("padding") = padding;
      }
    }
  }
  return forms;
}

void WindowOperator::shorten_sum(Case& c) const { c.fields.at("kernel_size") = Shape{1, 1}; }

ProductLayout WindowOperator::sliding_layout(const Case& c, const Image& filters, std::int64_t channels) {
  const Image input = Image::of(c);
  const Image output = output_image(c, channels);
  const Slide rows = slide(c, 0);
  const Slide columns = slide(c, 1);
  ProductLayout layout{.outer = output.n * output.h * output.w / output.channel_step(),
                       .channels = channels,
                       .inner = output.channel_step(),
                       .tap_weights = {}};
  for (std::int64_t tap = 0; tap < rows.size * columns.size; ++tap)
    layout.tap_weights.push_back(filters.index(0, tap / columns.size, tap % columns.size, 0));
  layout.taps_at = [=](std::int64_t pixel, std::vector<Tap>& taps) {
    const std::int64_t sample = pixel / (output.h * output.w);
    const std::int64_t row = pixel / output.w % output.h;
    const std::int64_t column = pixel % output.w;
    for (std::int64_t tap_row = 0; tap_row < rows.size; ++tap_row) {
      const std::int64_t y = rows.position(row, tap_row);
      for (std::int64_t tap_column = 0; tap_column < columns.size && y >= 0 && y < input.h; ++tap_column) {
        const std::int64_t x = columns.position(column, tap_column);
        if (x >= 0 && x < input.w)
          taps.push_back({tap_row * columns.size + tap_column, input.index(sample, y, x, 0)});
      }
    }
  };
  return layout;
}

}  // namespace fuselab
