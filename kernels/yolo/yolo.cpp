// Computes dst = f(src) for floats, but each anchor's box width and height are copied.
// The table covers one anchor's channels, and holds 1 for those that are copied.
#include "../internal/channel_table_neon.h"
#include "activation_neon.h"
#include "box_size.h"

extern "C" void fill_yolo_table(Coefficient* table, int64_t channels, int64_t run) {
  fill_column(table, {channels, run}, 0, [](int64_t channel) { return is_box_size(channel) ? 1.0F : 0.0F; });
}

extern "C" [[gnu::flatten]] void yolo(const DATA_TYPE* src, DATA_TYPE* dst, const Coefficient* table,
                                      int64_t channels, int64_t run, int64_t begin, int64_t end) {
  map_by_channel(table, {channels, run}, begin, end, src, dst, [](Coefficients copied, auto x) {
    return where_positive(copied.column(0), x, activate(x));
  });
}
