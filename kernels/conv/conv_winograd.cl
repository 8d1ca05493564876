// Multiplies a Winograd convolution's points by its filters, straight from global memory.
#include "winograd_cl.h"

kernel void winograd_products(PRODUCT_PARAMETERS) {
  const int rows = samples * tiles;
  const Place place = place_in(rows, out_channels);
  if (!place.has_outputs) return;
  const int point = place.sample;
  // Rows past the end repeat the last one, and are not stored.
  SourceRows source = {.length = depth, .step = 1, .in_quads = true};
  FOR_EACH_ROW(row)
  source.starts[row] = points + (point * rows + min(place.first_row + row, rows - 1)) * depth;
  Tile sums = empty_tile();
  const ZeroPoints none = {0, 0};
  add_rows(&sums, &source, filters + point * depth * pitch + place.column, pitch, none, 0, 1);
  store_products(&sums, products, place, rows, tiles, out_channels);
}
