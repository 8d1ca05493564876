// Each tile's output transform must finish a Winograd convolution that equals the direct one. The
// input and filter transforms are built here from the interpolation points alone.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "helpers.h"
#include "reference/common/geometry.h"

namespace fuselab {
namespace {

// The last point, infinity, is implied; `scalings` are those of the output transform's columns.
struct Interpolation {
  List points;
  List scalings;

  static Interpolation of(int outputs, int taps) {
    if (taps == 1) return {{}, {1}};
    if (taps == 7) return {{0, -1, 1, -2, 2, -3, 3}, List(8, 1)};
    if (taps == 5) return {{0, 1, -1, 2, -2, 0.5, -0.5}, {1, 1, 1, 1, 1, 8, 8, 1}};
    if (outputs == 2) return {{0, 1, -1}, {1, 1, 1, -1}};
    return {{0, 1, -1, 2, -2}, List(6, 1)};
  }

  // The coefficients of the product of (x - p) over all points but this one.
  List input_row(std::size_t row) const {
    List coefficients(scalings.size());
    coefficients[0] = 1;
    for (std::size_t other = 0; other < points.size(); ++other) {
      for (std::size_t power = coefficients.size(); other != row && power-- > 0;) {
        coefficients[power] = (power > 0 ? coefficients[power - 1] : 0) - points[other] * coefficients[power];
      }
    }
    return coefficients;
  }

  List filter_row(std::size_t row, int taps) const {
    List coefficients(taps);
    double divisor = scalings[row];
    for (std::size_t other = 0; other < points.size() && row < points.size(); ++other)
      divisor *= other == row ? 1 : points[row] - points[other];
    for (int tap = 0; tap < taps; ++tap)
      coefficients[tap] =
          (row < points.size() ? std::pow(points[row], tap) : static_cast<double>(tap == taps - 1)) / divisor;
    return coefficients;
  }
};

double weighted_sum(const List& down, const List& across,
                    const std::function<double(std::int64_t, std::int64_t)>& value) {
  double sum = 0;
  for (std::int64_t row = 0; row < std::ssize(down); ++row) {
    for (std::int64_t column = 0; column < std::ssize(across); ++column)
      sum += down[row] * across[column] * value(row, column);
  }
  return sum;
}

List random_integers(std::int64_t count, Random& random) {
  List values(count);
  for (double& value : values) value = static_cast<double>(random.whole(-3, 3));
  return values;
}

void compare_with_direct(const std::string& tile, const std::string& layout) {
  const int tile_w = tile[0] - '0';
  const int tile_h = tile[2] - '0';
  const int taps_w = tile[4] - '0';
  const int taps_h = tile[6] - '0';
  // Partial tiles on both axes, two samples and three filters.
  const Case transform = parse_case(fmt::format(
      R"({{"op": "winograd_output", "tile": "{}", "layout": "{}", "shape": {{"n": 2, "h": 5, "w": 7, "c": 3}}}})",
      tile, layout));
  const Case direct = parse_case(fmt::format(
      R"({{"op": "conv", "layout": "{}", "kernel_size": [{}, {}], "out_channels": 3, "shape": {{"n": 2, "h": {}, "w": {}, "c": 1}}}})",
      layout, taps_h, taps_w, 4 + taps_h, 6 + taps_w));
  const Image image = Image::of(direct);
  Random random(7);
  const List pixels = random_integers(element_count(direct.shape), random);
  const List filters = random_integers(3LL * taps_h * taps_w, random);
  const List bias = random_integers(3, random);

  const Interpolation vertical = Interpolation::of(tile_h, taps_h);
  const Interpolation horizontal = Interpolation::of(tile_w, taps_w);
  const Shape shape = transform.op->tensors(transform).front().shape;
  List products(element_count(shape));
  for (std::int64_t index = 0; index < std::ssize(products); ++index) {
    const Shape at = coordinates_of(index, shape);
    const std::size_t i = at[1] / horizontal.scalings.size();
    const std::size_t j = at[1] % horizontal.scalings.size();
    const auto pixel = [&](std::int64_t row, std::int64_t column) {
      const std::int64_t y = at[2] / ceil_div(7, tile_w) * tile_h + row;
      const std::int64_t x = at[2] % ceil_div(7, tile_w) * tile_w + column;
      return y < image.h && x < image.w ? pixels[image.index(at[0], y, x, 0)] : 0;
    };
    const auto tap = [&](std::int64_t row, std::int64_t column) {
      return filters[(at[3] * taps_h + row) * taps_w + column];
    };
    products[index] = weighted_sum(vertical.input_row(i), horizontal.input_row(j), pixel) *
                      weighted_sum(vertical.filter_row(i, taps_h), horizontal.filter_row(j, taps_w), tap);
  }
  const Expected transformed = evaluate(transform, {products, bias}).front();
  const Expected wanted = evaluate(direct, {pixels, filters, bias}).front();
  ASSERT_EQ(transformed.size(), wanted.size());
  // The products were rounded to f32; the results are whole numbers.
  for (std::int64_t index = 0; index < wanted.size(); ++index)
    ASSERT_NEAR(transformed.value[index], wanted.value[index], 0.01) << tile << " " << layout << " " << index;
}

TEST(Winograd, EveryTileEqualsDirectConvolution) {
  const Case any = parse_case(R"({"op": "winograd_output", "tile": "2x2_3x3", "shape": [1, 1, 1, 1]})");
  const std::vector<FieldValue>& tiles = any.op->find_field("tile")->values;
  ASSERT_EQ(tiles.size(), 12);
  for (const FieldValue& tile : tiles) {
    for (const char* layout : {"nhwc", "nchw"}) compare_with_direct(std::get<std::string>(tile), layout);
  }
}

}  // namespace
}  // namespace fuselab
