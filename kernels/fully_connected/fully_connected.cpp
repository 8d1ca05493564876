// Computes a fully connected layer. Threads share the panels of weights, so that a single sample uses them
// all. The weights keep their storage type, since reading them is the cost.
#include "../internal/gemm_rows_neon.h"

#if DOT_TERMS
using Weight = Term;
#else
using Weight = DATA_TYPE;
#endif

extern "C" void prepare_fully_connected(Weight* packed, PACK_PARAMETERS, uint8_t* lanes, CHANNEL_PARAMETERS,
                                        int src_zero_point) {
  pack_layer<Weight>(
      {packed, aligned_records<ChannelLanes>(lanes), int64_t{taps} * channels, out_channels, zero_point},
      weights, sign_flip, {CHANNEL_ARGUMENTS}, src_zero_point, 0);
}

extern "C" [[gnu::flatten]] void fully_connected(const DATA_TYPE* src, Weight* packed, int src_zero_point,
                                                 OUTPUT_PARAMETERS, Term* stages, int64_t thread,
                                                 int64_t first_panel, int64_t end_panel, uint8_t* lanes,
                                                 int weights_zero_point, int64_t batch, int64_t length,
                                                 int64_t out_channels) {
  const Output output{OUTPUT_ARGUMENTS};
  const PackedWeights<Weight> weights{packed, aligned_records<ChannelLanes>(lanes), length, out_channels,
                                      weights_zero_point};
  Term* const stage = stage_of(stages, thread, least(batch, kBlockRows), length);
  for (int64_t sample = 0; sample < batch; sample += kBlockRows) {
    const Rows rows =
        dense_rows(src + sample * length, length, least(batch - sample, kBlockRows), src_zero_point, stage);
    multiply_rows(rows, weights, first_panel * VEC_SIZE, end_panel * VEC_SIZE, output,
                  dst + sample * out_channels, out_channels);
  }
}
