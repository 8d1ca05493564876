// Computes dst = f(gate) * up. Dense tensors are passed as a single row.
#include "../internal/rows_neon.h"
#include "activation_neon.h"

extern "C" [[gnu::flatten]] void glu(const DATA_TYPE* gate, int64_t gate_offset, int64_t gate_stride,
                                     const DATA_TYPE* up, int64_t up_offset, int64_t up_stride,
                                     DATA_TYPE* dst, int64_t dst_offset, int64_t dst_stride,
                                     int64_t row_length, int64_t begin, int64_t end) {
  const auto operation = [](Register<DATA_TYPE> gates, Register<DATA_TYPE> ups) {
    return in_working_precision([](auto x, auto y) { return activate(x) * y; }, gates, ups);
  };
  for_each_row_piece(begin, end, row_length, [&](int64_t row, int64_t column, int64_t count) {
    map_row(operation, at_bytes(dst, dst_offset + row * dst_stride) + column, count,
            RowSource{at_bytes(gate, gate_offset + row * gate_stride) + column},
            RowSource{at_bytes(up, up_offset + row * up_stride) + column});
  });
}
