// MediaPipe's custom operators. The three that crop a region and map back from it are in their second
// version.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstring>
#include <nlohmann/json.hpp>

#include "harness/model/import/tflite_node.h"

namespace fuselab {
namespace {

// A point of the image is x + iy.
using ImagePoint = std::complex<double>;

// A transform is a matrix of 4x4 for homogeneous coordinates.
constexpr std::int64_t kTransformSize = 16;

ImagePoint transformed_point(const Reals& matrix, double x, double y) {
  return {matrix[0] * x + matrix[1] * y + matrix[3], matrix[4] * x + matrix[5] * y + matrix[7]};
}

ValueId transform_input(const TfliteNode& node) {
  if (element_count(node.shape(1)) != kTransformSize) reject("its second input must be a matrix of 4x4");
  return node.input(1);
}

double custom_number(const Json& options, const char* name) {
  if (!options.contains(name) || !options[name].is_number())
    throw UnknownForm(fmt::format("without {}", name));
  return std::clamp(options[name].get<double>(), -0x1p31, 0x1p31);
}

Shape crop_size(const Json& options) {
  return positive_pair("output size", std::llround(custom_number(options, "output_height")),
                       std::llround(custom_number(options, "output_width")));
}

// A list of points, each with x, y and perhaps z.
Shape landmarks_shape(const TfliteNode& node) {
  Shape shape = node.shape();
  if (shape.size() != 3 || shape[0] != 1 || shape[2] < 2)
    throw UnknownForm("on other than one list of points");
  return shape;
}

// Its options are three ints: 1 for "same" padding, and the strides of the width and the height.
ValueIds translate_transposed_conv_with_bias(TfliteNode& node) {
  std::array<std::int32_t, 3> options{};
  const auto* bytes = node.source.custom_options();
  if (bytes == nullptr || bytes->size() < sizeof options) reject("its options are missing");
  std::memcpy(options.data(), bytes->data(), sizeof options);
  const Shape stride = positive_pair("strides", options[2], options[1]);
  const Image image = node.image(0);
  const Image filters = node.image(1);
  const bool is_same = options[0] == 1;
  const Shape extents{(image.h - 1) * stride[0] + (is_same ? stride[0] : filters.h),
                      (image.w - 1) * stride[1] + (is_same ? stride[1] : filters.w)};
  return {upsample(node, {node.input(), node.input(1), node.optional_input(2)}, stride, is_same, extents)};
}

// Gives the transform from a crop to the image. The crop is the box around some landmarks, enlarged, and
// turned as the line between two others is.
ValueIds translate_landmarks_to_transform(TfliteNode& node) {
  const Json options = custom_attributes(node.source);
  const Shape shape = landmarks_shape(node);
  const Shape size = crop_size(options);
  Reals chosen{custom_number(options, "left_rotation_idx"), custom_number(options, "right_rotation_idx")};
  for (const Json& position : options.value("subset_idxs", Json::array())) chosen.push_back(position);
  if (chosen.size() < 3 || std::ranges::min(chosen) < 0 ||
      std::ranges::max(chosen) >= static_cast<double>(shape[1]))
    reject("it must name some of its {} landmarks, and no others", shape[1]);
  const ImagePoint crop(static_cast<double>(size[1]), static_cast<double>(size[0]));
  const ImagePoint gain(custom_number(options, "scale_x") / crop.real(),
                        custom_number(options, "scale_y") / crop.imag());
  const double target = custom_number(options, "target_rotation_radians");
  const auto compute = [=](const std::vector<Reals>& inputs) {
    const auto landmark = [&](std::size_t index) {
      const std::int64_t start = static_cast<std::int64_t>(chosen[index]) * shape[2];
      return ImagePoint(inputs[0][start], inputs[0][start + 1]);
    };
    const double angle = std::arg(landmark(1) - landmark(0)) - target;
    const ImagePoint turn(std::cos(angle), std::sin(angle));
    ImagePoint low(kInfinity, kInfinity);
    ImagePoint high = -low;
    for (std::size_t index = 2; index < chosen.size(); ++index) {
      const ImagePoint upright = landmark(index) * std::conj(turn);
      low = {std::min(low.real(), upright.real()), std::min(low.imag(), upright.imag())};
      high = {std::max(high.real(), upright.real()), std::max(high.imag(), upright.imag())};
    }
    const ImagePoint right = turn * ((high - low).real() * gain.real());
    const ImagePoint down = turn * ImagePoint(0, (high - low).imag() * gain.imag());
    const ImagePoint corner = (turn * (low + high) - right * crop.real() - down * crop.imag()) / 2.0;
    return Reals{right.real(),
                 down.real(),
                 0,
                 corner.real(),
                 right.imag(),
                 down.imag(),
                 0,
                 corner.imag(),
                 0,
                 0,
                 1,
                 0,
                 0,
                 0,
                 0,
                 1};
  };
  return {node.builder.add_host_op({"landmarks_to_transform", {1, 4, 4}, compute}, {node.input()})};
}

// Samples the image where the transform takes the centre of each pixel of the crop. Outside, it gives zeros.
ValueIds translate_transform_image(TfliteNode& node) {
  const Image from = node.image(0);
  if (from.n != 1) throw UnknownForm("on a batch");
  const Shape size = crop_size(custom_attributes(node.source));
  const Image to{1, size[0], size[1], from.c, Layout::nhwc};
  const auto compute = [=](const std::vector<Reals>& inputs) {
    Reals output(element_count(to.shape()));
    for (std::int64_t pixel = 0; pixel < to.h * to.w; ++pixel) {
      const Shape place = coordinates_of(pixel, size);
      const ImagePoint centre = transformed_point(inputs[1], static_cast<double>(place[1]) + 0.5,
                                                  static_cast<double>(place[0]) + 0.5);
      const double x = centre.real() - 0.5;
      const double y = centre.imag() - 0.5;
      if (!Range{0, static_cast<double>(from.w - 1)}.holds(x) ||
          !Range{0, static_cast<double>(from.h - 1)}.holds(y))
        continue;
      for (std::int64_t channel = 0; channel < to.c; ++channel) {
        const auto at = [&](double row, double column) {
          return inputs[0][from.index(0, std::llround(row), std::llround(column), channel)];
        };
        const auto along = [&](double row) {
          return std::lerp(at(row, std::floor(x)), at(row, std::ceil(x)), x - std::floor(x));
        };
        output[pixel * to.c + channel] =
            std::lerp(along(std::floor(y)), along(std::ceil(y)), y - std::floor(y));
      }
    }
    return output;
  };
  return {node.builder.add_host_op({"transform_image", to.shape(), compute},
                                   {node.input(), transform_input(node)})};
}

ValueIds translate_transform_landmarks(TfliteNode& node) {
  const Shape shape = landmarks_shape(node);
  const auto compute = [step = shape[2]](const std::vector<Reals>& inputs) {
    Reals output = inputs[0];
    for (std::int64_t start = 0; start < std::ssize(output); start += step) {
      const ImagePoint point = transformed_point(inputs[1], output[start], output[start + 1]);
      output[start] = point.real();
      output[start + 1] = point.imag();
    }
    return output;
  };
  return {node.builder.add_host_op({"transform_landmarks", shape, compute},
                                   {node.input(), transform_input(node)})};
}

}  // namespace

TfliteTranslations mediapipe_operators() {
  return {{"Convolution2DTransposeBias", translate_transposed_conv_with_bias},
          {"Landmarks2TransformMatrix", translate_landmarks_to_transform},
          {"TransformTensorBilinear", translate_transform_image},
          {"TransformLandmarks", translate_transform_landmarks}};
}

}  // namespace fuselab
