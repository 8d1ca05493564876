// dst = f(src) for the 8-bit types, through a table of all 256 results, indexed by the input's bits.
#include "activation_cl.h"
#include "quantized_cl.h"
#include "unary_cl.h"

kernel void fill_activation_table(global DATA_TYPE* table, float src_scale, int src_zero_point,
                                  float dst_inverse_scale, int dst_zero_point, int out_min, int out_max) {
  const int entry = get_global_id(0);
  const floatv x = dequantize((storedv)((STORED_TYPE)entry), src_scale, src_zero_point);
  store_stored(table + entry,
               quantize(ACTIVATE(floatv, x), dst_inverse_scale, dst_zero_point, out_min, out_max), 1);
}

#if IN_AVX512

// The table fits in four registers, and picking its words from there is far faster than sixteen loads.
PIECE_INLINE storedv looked_up(storedv value, const global DATA_TYPE* restrict table) {
  const global int16* quarters = (const global int16*)table;
  const int16 entry = convert_int16(as_uchar16(value));
  const int16 lower = __builtin_ia32_vpermi2vard512(quarters[0], entry >> 2, quarters[1]);
  const int16 upper = __builtin_ia32_vpermi2vard512(quarters[2], entry >> 2, quarters[3]);
  return CONVERT(STORED_TYPE, (entry < 128 ? lower : upper) >> (entry << 3));
}

#else

PIECE_INLINE storedv looked_up(storedv value, const global DATA_TYPE* restrict table) {
  STORED_TYPE lanes[VEC_SIZE];
  VSTORE(value, lanes);
#pragma unroll
  for (int lane = 0; lane < VEC_SIZE; ++lane) lanes[lane] = table[(uchar)lanes[lane]];
  return VLOAD(lanes);
}

#endif

kernel void activation_table(UNARY_PARAMETERS, const global DATA_TYPE* restrict table) {
  MAP_PIECE(looked_up(LOADED, table));
}
