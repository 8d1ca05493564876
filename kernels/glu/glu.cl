// Computes dst = f(gate) * up.
#include "../internal/streaming_cl.h"
#include "activation_cl.h"

ALWAYS_INLINE storedv gated(storedv gate, storedv up) {
  const floatv x = to_floats(gate);
  return from_floats(ACTIVATE(floatv, x) * to_floats(up));
}

kernel void glu(const global DATA_TYPE* gate, long gate_offset, long gate_stride, const global DATA_TYPE* up,
                long up_offset, long up_stride, global DATA_TYPE* dst, long dst_offset, long dst_stride,
                long row_length, long row_count) {
  const Span span = find_span(row_length, row_count);
  if (span.count <= 0) return;
  gate = at_bytes(gate, gate_offset + span.row * gate_stride) + span.column;
  up = at_bytes(up, up_offset + span.row * up_stride) + span.column;
  dst = at_bytes(dst, dst_offset + span.row * dst_stride) + span.column;
  if (span.count == VEC_SIZE && is_word_aligned(gate) && is_word_aligned(up) && is_word_aligned(dst)) {
    store_aligned(dst, gated(load_aligned(gate), load_aligned(up)));
  } else {
    store_stored(dst, gated(load_stored(gate, span.count), load_stored(up, span.count)), span.count);
  }
}
