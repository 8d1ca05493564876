// Computes a fully connected layer. Threads share the panels of weights, so that a single sample uses them
// all. The weights keep their storage type, since reading them is the cost.
#include "../internal/gemm_rows_neon.h"

extern "C" void prepare_fully_connected(DATA_TYPE* packed, PACK_PARAMETERS) {
  pack_weights(packed, VEC_SIZE, true, PACK_ARGUMENTS);
}

extern "C" [[gnu::flatten]] void fully_connected(const DATA_TYPE* src, const DATA_TYPE* packed,
                                                 int src_zero_point, int weights_zero_point,
                                                 OUTPUT_PARAMETERS, int64_t batch, int64_t length,
                                                 int64_t out_channels, Term* stages, int64_t thread,
                                                 int64_t first_panel, int64_t end_panel) {
  const Output output{OUTPUT_ARGUMENTS};
  const PackedWeights<DATA_TYPE> weights{packed, padded_depth(length), out_channels, weights_zero_point};
  Term* const stage = stages + thread * least(batch, kBlockRows) * staged_pitch(length);
  for (int64_t sample = 0; sample < batch; sample += kBlockRows) {
    const Rows rows =
        dense_rows(src + sample * length, length, least(batch - sample, kBlockRows), src_zero_point, stage);
    multiply_rows(rows, weights, first_panel * VEC_SIZE, end_panel * VEC_SIZE, output, sample);
  }
}
