// Convolves as a matrix product through local memory, for GPUs that have it.
//
// A work-group computes a block of LOCAL_Y by LOCAL_X tiles. Where those are fewer than its work-items,
// several slices share each sum: late layers have long sums, and too few outputs to fill a GPU.
// With POINTWISE, the filter is 1x1 and the geometry folds away; fully_connected runs that form too.
#include "conv_output_cl.h"

#define GROUP_SIZE 256
#define SLICE_SIZE (LOCAL_X * LOCAL_Y)
#define SLICES (GROUP_SIZE / SLICE_SIZE)
#define BLOCK_PIXELS (LOCAL_Y * TILE_ROWS)
#define BLOCK_CHANNELS (LOCAL_X * VEC_SIZE)

// Each step stages SLICE_QUADS quads of every sum for each slice.
#define SLICE_QUADS 4
#define STEP_QUADS (SLICE_QUADS * SLICES)
#define STEP_VECTORS (4 * STEP_QUADS * LOCAL_X)
#define LOADERS_PER_QUAD (GROUP_SIZE / STEP_QUADS)
#define PIXEL_LOADS (BLOCK_PIXELS / LOADERS_PER_QUAD)
#define WEIGHT_LOADS ((STEP_VECTORS + GROUP_SIZE - 1) / GROUP_SIZE)
#define FOR_EACH_LOAD(load, loads) _Pragma("unroll") for (int load = 0; load < loads; ++load)

typedef struct {
  // The odd pitch spreads one pixel's quads over the banks.
  term4 pixels[STEP_QUADS][BLOCK_PIXELS + 1];
  termv weights[STEP_VECTORS];
} Stage;

typedef union {
  Stage stage;
  totalv slice_totals[SLICES > 1 ? (GROUP_SIZE - SLICE_SIZE) * TILE_ROWS : 1];
} GroupMemory;

// Loads quad `quad` of each window's sum. Every tap starts a new quad.
ALWAYS_INLINE void fetch_quads(stored4 quads[PIXEL_LOADS], const global DATA_TYPE* src, int zero_point,
                               ConvShape shape, bool channels_last, const Window windows[PIXEL_LOADS],
                               int quad) {
  const int taps = shape.kernel_h * shape.kernel_w;
  const int quads_per_tap = (shape.channels + 3) / 4;
  const int tap = taps == 1 ? quad >= quads_per_tap : quad / quads_per_tap;
  const int channel = 4 * (quad - tap * quads_per_tap);
  const int step = channel_step(shape, channels_last);
  const bool in_quads = lies_in_quads(src, shape.channels, step);
  FOR_EACH_LOAD(load, PIXEL_LOADS) {
    const int index =
        tap_index(shape, windows[load], tap / shape.kernel_w, tap % shape.kernel_w, channels_last);
    quads[load] = (stored4)((STORED_TYPE)zero_point);
    if (tap < taps && index >= 0) {
      const global DATA_TYPE* first = src + index + channel * step;
      quads[load] = in_quads ? load_quad(first)
                             : gather_quad((const global STORED_TYPE*)first, step, shape.channels - channel,
                                           zero_point);
    }
  }
}

ALWAYS_INLINE void add_stage(Tile* tile, const local Stage* stage, int slice, int first_row, int column) {
#pragma unroll
  for (int index = 0; index < SLICE_QUADS; ++index) {
    const int quad = slice * SLICE_QUADS + index;
    term4 quads[TILE_ROWS];
    FOR_EACH_ROW(row) quads[row] = stage->pixels[quad][first_row + row];
    termv weights[4];
    FOR_EACH_LOAD(lane, 4) weights[lane] = stage->weights[(4 * quad + lane) * LOCAL_X + column];
    add_quads(tile, quads, weights);
  }
}

kernel void prepare_conv_local(PACK_PARAMETERS) { pack_weight(PACK_ARGUMENTS); }

#if POINTWISE
#define GEOMETRY_PARAMETERS int batch, int channels, int out_channels, int plane
#define GEOMETRY(channels_last) pointwise_shape(batch, channels, out_channels, plane, channels_last)
#else
#define GEOMETRY_PARAMETERS SHAPE_PARAMETERS
#define GEOMETRY GIVEN_SHAPE
#endif

kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void conv_local(
    const global DATA_TYPE* src, const global DATA_TYPE* packed, int src_zero_point, int weights_zero_point,
    OUTPUT_PARAMETERS, GEOMETRY_PARAMETERS, int channels_last GENERAL_PARAMETERS(const global DATA_TYPE*)) {
  local GroupMemory memory;
  const ConvShape shape = in_groups(GEOMETRY(channels_last), IF_GENERAL(groups, 1));
  const OutputShape output =
      output_shape(shape, channels_last, IF_GENERAL(residual, 0), IF_GENERAL(slopes, 0));
  const uint panels = (group_outputs(shape) + BLOCK_CHANNELS - 1) / BLOCK_CHANNELS;
  const uint group = get_group_id(0);
  const int panel = group % panels;
  const int first_pixel = group / panels * BLOCK_PIXELS;
  const int steps = (shape.kernel_h * shape.kernel_w * ((channels + 3) / 4) + STEP_QUADS - 1) / STEP_QUADS;
  src += channel_group() * channels * channel_step(shape, channels_last);
  packed += (long)channel_group() * panels * steps * STEP_VECTORS * VEC_SIZE;

  const uint item = get_local_id(0);
  const int slice = item / SLICE_SIZE;
  const int first_row = item % SLICE_SIZE / LOCAL_X * TILE_ROWS;
  const int column = item % LOCAL_X;

  const bool has_outputs = first_pixel + first_row < output.rows &&
                           panel * BLOCK_CHANNELS + column * VEC_SIZE < group_outputs(shape);

  // Neighbouring work-items load neighbouring addresses in either layout.
  const int loaded_quad = channels_last ? item % STEP_QUADS : item / LOADERS_PER_QUAD;
  const int loaded_row = channels_last ? item / STEP_QUADS : item % LOADERS_PER_QUAD;
  Window windows[PIXEL_LOADS];
  FOR_EACH_LOAD(load, PIXEL_LOADS) {
    windows[load] =
        window_of(shape, min(first_pixel + loaded_row + load * LOADERS_PER_QUAD, output.rows - 1));
  }

  // A narrow block has fewer vectors of weights than work-items.
  const bool loads_weights = STEP_VECTORS >= GROUP_SIZE || item < STEP_VECTORS;

  // Each pass fetches one step while it multiplies the one before, which hides the latency of the loads.
  Tile tile = empty_tile();
  for (int step = 0; step <= steps; ++step) {
    stored4 quads[PIXEL_LOADS];
    storedv weights[WEIGHT_LOADS];
    if (step < steps) {
      fetch_quads(quads, src, src_zero_point, shape, channels_last, windows, step * STEP_QUADS + loaded_quad);
      const long vector = ((long)panel * steps + step) * STEP_VECTORS + item;
      FOR_EACH_LOAD(load, WEIGHT_LOADS)
      if (loads_weights) weights[load] = load_aligned(packed + (vector + load * GROUP_SIZE) * VEC_SIZE);
    }
    if (step > 0 && has_outputs) add_stage(&tile, &memory.stage, slice, first_row, column);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step < steps) {
      FOR_EACH_LOAD(load, PIXEL_LOADS) {
        memory.stage.pixels[loaded_quad][loaded_row + load * LOADERS_PER_QUAD] =
            to_term4(quads[load], src_zero_point);
      }
      FOR_EACH_LOAD(load, WEIGHT_LOADS) {
        if (loads_weights)
          memory.stage.weights[item + load * GROUP_SIZE] = to_termv(weights[load], weights_zero_point);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  settle(&tile);
  sum_slices(&tile, memory.slice_totals, slice, SLICES, item % SLICE_SIZE, SLICE_SIZE);
  if (slice == 0) {
    store_tile(&tile, output, first_pixel + first_row,
               channel_group() * group_outputs(shape) + panel * BLOCK_CHANNELS + column * VEC_SIZE,
               OUTPUT_ARGUMENTS);
  }
}
