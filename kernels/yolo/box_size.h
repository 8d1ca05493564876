// Tells which channels YOLO copies, for both back ends.
#pragma once

// An anchor's channels are x, y, width, height, objectness, and one for each class.
static inline bool is_box_size(long channel_of_anchor) {
  return channel_of_anchor == 2 || channel_of_anchor == 3;
}
