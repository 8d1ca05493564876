#include "reference/common/geometry.h"
#include "reference/common/output.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// The output matrix of F(m, r): m rows of m + r - 1 coefficients.
using Transform = std::vector<std::vector<double>>;

Transform output_transform(std::int64_t outputs, std::int64_t taps) {
  if (taps == 1) return {{1}};
  if (taps == 7) return {{1, 1, 1, 1, 1, 1, 1, 0}, {0, -1, 1, -2, 2, -3, 3, 1}};
  if (taps == 5) {
    return {{1, 1, 1, 1, 1, 8, 8, 0},
            {0, 1, -1, 2, -2, 4, -4, 0},
            {0, 1, 1, 4, 4, 2, 2, 0},
            {0, 1, -1, 8, -8, 1, -1, 1}};
  }
  if (outputs == 2) return {{1, 1, 1, 0}, {0, 1, -1, -1}};
  return {{1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};
}

// A name such as 4x1_3x1 gives the outputs, then the filter, each as width x height.
struct Tiling {
  std::int64_t tile_w, tile_h, kernel_w, kernel_h, tiles_x, tiles_y;

  explicit Tiling(const Case& c) {
    const std::string& name = c.choice("tile");
    tile_w = name[0] - '0';
    tile_h = name[2] - '0';
    kernel_w = name[4] - '0';
    kernel_h = name[6] - '0';
    tiles_x = ceil_div(Image::of(c).w, tile_w);
    tiles_y = ceil_div(Image::of(c).h, tile_h);
  }

  std::int64_t points() const { return (tile_w + kernel_w - 1) * (tile_h + kernel_h - 1); }
};

class WinogradOutput final : public Operator {
 public:
  WinogradOutput()
      : Operator({.name = "winograd_output",
                  .summary = "the output transform of a Winograd convolution; shape is that of dst",
                  .tensors = {{"src"}, {"bias", Role::coefficients}, {"dst", Role::output}},
                  .dtypes = {DType::f32, DType::f16, DType::bf16},
                  .fields = {layout_field(),
                             choice_field("tile",
                                          {"2x2_3x3", "2x1_3x1", "1x2_1x3", "4x4_3x3", "4x1_3x1", "1x4_1x3",
                                           "4x4_5x5", "4x1_5x1", "1x4_1x5", "2x2_7x7", "2x1_7x1", "1x2_1x7"},
                                          false),
                             flag_field("has_bias")},
                  .symbols = {"tile_w", "tile_h", "kernel_w", "kernel_h", "tiles_x", "tiles_y"}}) {}

  std::vector<TensorSpec> usual_tensors(const Case& c) const override {
    const Image image = Image::of(c);
    const Tiling tiling(c);
    return {{{image.n, tiling.points(), tiling.tiles_y * tiling.tiles_x, image.c}, c.dtype},
            vector_spec(image.c, c.dtype, c.flag("has_bias")),
            image.spec(c.dtype)};
  }

  std::vector<double> symbols(const Case& c) const override {
    const Tiling tiling(c);
    const Shape values{tiling.tile_w,   tiling.tile_h,  tiling.kernel_w,
                       tiling.kernel_h, tiling.tiles_x, tiling.tiles_y};
    return {values.begin(), values.end()};
  }

  std::int64_t terms(const Case& c) const override {
    const Tiling tiling(c);
    return tiling.kernel_w * tiling.kernel_h;
  }

  Inputs draw(const Case& c, Draw& draw) const override {
    // The magnitudes in a row of any transform add up to at most 21.
    const Tiling tiling(c);
    const double gain = (tiling.kernel_w > 1 ? 21 : 1) * (tiling.kernel_h > 1 ? 21 : 1);
    const double most = std::min(draw.magnitudes(c.dtype_of("dst")).high / 2 / gain, 0x1p16);
    const double spread = 2 * draw.spread() / std::sqrt(gain);
    const std::vector<TensorSpec> specs = tensors(c);
    Inputs inputs;
    inputs.push_back(draw.tensor(0, specs[0], {.spread = spread, .most = most, .sign = draw.result_sign()}));
    inputs.push_back(draw.tensor(1, specs[1], {.spread = 2, .most = 0x1p14, .sign = draw.result_sign()}));
    return inputs;
  }

  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const override {
    const Image image = Image::of(c);
    const Tiling tiling(c);
    const Image points = Image::of(tensors(c)[0].shape, Layout::nhwc);
    const Transform vertical = output_transform(tiling.tile_h, tiling.kernel_h);
    const Transform horizontal = output_transform(tiling.tile_w, tiling.kernel_w);
    const RealReader bias(c, "bias", inputs[1], arithmetic);
    const auto element = [&](std::int64_t sample, std::int64_t row, std::int64_t column,
                             std::int64_t channel) {
      const std::int64_t tile = row / tiling.tile_h * tiling.tiles_x + column / tiling.tile_w;
      Sum sum = arithmetic.sum(c.dtype, inputs[0].dtype);
      std::int64_t point = 0;
      for (const double down : vertical[row % tiling.tile_h]) {
        for (const double across : horizontal[column % tiling.tile_w]) {
          if (down * across != 0)
            sum.add_product(down * across, inputs[0][points.index(sample, point, tile, channel)]);
          ++point;
        }
      }
      sum.add(bias.at_or(channel, 0));
      return arithmetic.total(sum, 1);
    };
    Output output(tensors(c).back(), arithmetic, piece);
    output.fill([&](std::int64_t index) {
      const std::int64_t pixel =
          (image.layout == Layout::nchw ? index : index / image.c) % (image.h * image.w);
      return element(index / (image.h * image.w * image.c), pixel / image.w, pixel % image.w,
                     image.channel_of(index));
    });
    return one_output(output.activate(c.activation).finish(c, "dst"));
  }

  std::vector<Axis> axes(const Case& c) const override {
    // Channels are innermost in src whatever the layout.
    std::vector<Axis> axes = Image::of(c).axes();
    axes.back().sweep = 33;
    axes.back().vector_and_tail = 19;
    return axes;
  }

  void resize(Case& c, const Shape& extents) const override { resize_image(c, extents); }

 private:
  void validate(Case& c) const override { Image::of(c); }
};

}  // namespace

const Operator& winograd_output_operator() {
  static const WinogradOutput instance;
  return instance;
}

}  // namespace fuselab
