// Packs and loads the operands of a matrix product, and names the types that they are summed in.
// A term is an element ready to multiply: less its zero point, and widened. A quad is four in a row.
#pragma once

#include "storage_cl.h"

#define IS_QUANTIZED (STORED_BYTES == 1)

#if IS_QUANTIZED
#define TERM_TYPE int
#define TOTAL_TYPE int
#elif NATIVE_HALF
#define TERM_TYPE half
#define TOTAL_TYPE float
#else
#define TERM_TYPE float
#define TOTAL_TYPE float
#endif

typedef JOIN(STORED_TYPE, 4) stored4;
typedef JOIN(TERM_TYPE, 4) term4;
typedef VECTOR(TERM_TYPE) termv;
typedef VECTOR(TOTAL_TYPE) totalv;

static inline term4 to_term4(stored4 value, int zero_point) {
#if IS_QUANTIZED
  return convert_int4(value) - zero_point;
#elif NATIVE_HALF
  return as_half4(value);
#elif STORED_IS_HALF
  return vload_half4(0, (const private half*)&value);
#elif STORED_IS_BF16
  return as_float4(convert_uint4(value) << 16);
#else
  return value;
#endif
}

static inline termv to_termv(storedv value, int zero_point) {
#if IS_QUANTIZED
  return CONVERT(int, value) - zero_point;
#else
  return to_reals(value);
#endif
}

static inline TERM_TYPE load_term(const global DATA_TYPE* address, int zero_point) {
  return to_term4((stored4)(*(const global STORED_TYPE*)address), zero_point).x;
}

// Tells whether rows of `length` elements, `step` apart, can be read as aligned quads.
static inline bool lies_in_quads(const global DATA_TYPE* tensor, int length, int step) {
  return step == 1 && length % 4 == 0 && (size_t)tensor % sizeof(stored4) == 0;
}

static inline stored4 load_quad(const global DATA_TYPE* address) { return *(const global stored4*)address; }

// Loads up to four elements, `step` apart, and then the zero point.
static inline stored4 gather_quad(const global STORED_TYPE* first, int step, int count,
                                  STORED_TYPE zero_point) {
  return (stored4)(first[0], count > 1 ? first[step] : zero_point, count > 2 ? first[2 * step] : zero_point,
                   count > 3 ? first[3 * step] : zero_point);
}

// Weights are packed as [panel][depth][panel_width], where a panel is a run of output channels. Along the
// depth, each tap takes `tap_depth` places for its input channels. Places beyond the weights hold 0.
// `sign_flip` is 128 to turn int8 weights into uint8, so that both operands have one type.
#define PACK_PARAMETERS                                                                                    \
  const global STORED_TYPE *weights, global STORED_TYPE *packed, int out_channels, int channels, int taps, \
      int channels_last, int sign_flip, int panel_width, int tap_depth, int depth
#define PACK_ARGUMENTS \
  weights, packed, out_channels, channels, taps, channels_last, sign_flip, panel_width, tap_depth, depth

// There is one work-item for each line across a panel. A second dimension counts groups, each with panels of
// its own.
static inline void pack_weight(PACK_PARAMETERS) {
  // A division in 64 bits would not fit Mali's registers.
  out_channels /= (int)get_global_size(1);
  const uint panels = (out_channels + panel_width - 1) / panel_width;
  const uint line = get_global_id(0);
  if (line >= panels * depth) return;
  const int first_output = line / depth * panel_width;
  const int place = line % depth;
  const int tap = place / tap_depth;
  const int channel = place % tap_depth;
  const int outputs = tap < taps && channel < channels ? out_channels - first_output : 0;
  weights += (get_global_id(1) * out_channels + first_output) * taps * channels +
             (channels_last ? tap * channels + channel : channel * taps + tap);
  packed += (get_global_id(1) * panels * depth + line) * panel_width;
#pragma unroll 1
  for (int column = 0; column < panel_width; ++column) {
    STORED_TYPE value = column < outputs ? weights[column * taps * channels] : 0;
#if IS_QUANTIZED
    value ^= sign_flip;
#endif
    packed[column] = value;
  }
}
