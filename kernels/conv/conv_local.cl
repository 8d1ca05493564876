// Convolves as a matrix product through local memory, for GPUs that have it.
// With POINTWISE, the filter is 1x1 and the geometry folds away; fully_connected runs that form too.
#include "../internal/gemm_stage_cl.h"
#include "conv_output_cl.h"

#define WEIGHT_LOADS ((STEP_VECTORS + GROUP_SIZE - 1) / GROUP_SIZE)

// Loads quad `quad` of each window's sum. Every tap starts a new quad.
ALWAYS_INLINE void fetch_quads(stored4 quads[ROW_LOADS], const global DATA_TYPE* src, int zero_point,
                               ConvShape shape, bool channels_last, const Window windows[ROW_LOADS],
                               int quad) {
  const int taps = shape.kernel_h * shape.kernel_w;
  const int quads_per_tap = (shape.channels + 3) / 4;
  const int tap = taps == 1 ? quad >= quads_per_tap : quad / quads_per_tap;
  const int channel = 4 * (quad - tap * quads_per_tap);
  const int step = channel_step(shape, channels_last);
  const bool in_quads = lies_in_quads(src, shape.channels, step);
  FOR_EACH(load, ROW_LOADS) {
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
  const uint panels = (group_outputs(shape) + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS;
  const Place place = place_in(output.rows, group_outputs(shape));
  const int panel = (uint)place.column / BLOCK_COLUMNS;
  const int steps = (shape.kernel_h * shape.kernel_w * ((channels + 3) / 4) + STEP_QUADS - 1) / STEP_QUADS;
  src += channel_group() * channels * channel_step(shape, channels_last);
  packed += (long)channel_group() * panels * steps * STEP_VECTORS * VEC_SIZE;

  // Neighbouring work-items load neighbouring addresses in either layout.
  const uint item = get_local_id(0);
  const int loaded_quad = channels_last ? item % STEP_QUADS : item / LOADERS_PER_QUAD;
  const int loaded_row = channels_last ? item / STEP_QUADS : item % LOADERS_PER_QUAD;
  Window windows[ROW_LOADS];
  FOR_EACH(load, ROW_LOADS) {
    windows[load] =
        window_of(shape, min(place.block_row + loaded_row + load * LOADERS_PER_QUAD, output.rows - 1));
  }

  // A narrow block has fewer vectors of weights than work-items.
  const bool loads_weights = STEP_VECTORS >= GROUP_SIZE || item < STEP_VECTORS;

  // Each pass fetches one step while it multiplies the one before, which hides the latency of the loads.
  Tile tile = empty_tile();
  for (int step = 0; step <= steps; ++step) {
    stored4 quads[ROW_LOADS];
    storedv weights[WEIGHT_LOADS];
    if (step < steps) {
      fetch_quads(quads, src, src_zero_point, shape, channels_last, windows, step * STEP_QUADS + loaded_quad);
      const long vector = ((long)panel * steps + step) * STEP_VECTORS + item;
      FOR_EACH(load, WEIGHT_LOADS)
      if (loads_weights) weights[load] = load_aligned(packed + (vector + load * GROUP_SIZE) * VEC_SIZE);
    }
    if (step > 0 && place.has_outputs) add_stage(&tile, &memory.stage, place);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step < steps) {
      FOR_EACH(load, ROW_LOADS) {
        memory.stage.rows[loaded_quad][loaded_row + load * LOADERS_PER_QUAD] =
            to_term4(quads[load], src_zero_point);
      }
      FOR_EACH(load, WEIGHT_LOADS) {
        if (loads_weights)
          memory.stage.columns[item + load * GROUP_SIZE] = to_termv(weights[load], weights_zero_point);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  settle(&tile);
  sum_slices(&tile, memory.slice_totals, place.slice, SLICES, item % SLICE_SIZE, SLICE_SIZE);
  if (place.slice == 0)
    store_tile(&tile, output, place.first_row, channel_group() * group_outputs(shape) + place.column,
               OUTPUT_ARGUMENTS);
}
