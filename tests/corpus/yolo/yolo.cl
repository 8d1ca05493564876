// One element for each work-item, in either layout.
#include "fused.h"
#include "storage.h"

kernel void yolo(global const DATA_TYPE* src, global DATA_TYPE* dst, long channel_step, int channels,
                 int classes, int in_place) {
  const long i = get_global_id(0);
  const int c = i / channel_step % channels;
#if ONLY_THE_FIRST_ANCHOR_IS_COPIED
  const int j = c;
#elif THREE_ANCHORS_ASSUMED
  const int j = c % (channels / 3);
#else
  const int j = c % (classes + 5);
#endif
  const bool copied = j == 2 || j == 3;
#if ALWAYS_TAKEN_AS_IN_PLACE
  in_place = 1;
#endif
  if (!copied || !in_place) STORE(dst, i, copied ? LOAD(src, i) : FUSED(LOAD(src, i)));
}
