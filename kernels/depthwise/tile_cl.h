// Hands out tiles of the output to a one-dimensional launch. Neighbouring work-items take neighbouring
// vectors, so that their accesses coalesce.
#pragma once

#include "../internal/storage_cl.h"
#include "layer.h"

// A Tile is named by its first output. The sample is past the batch for a work-item that has nothing to do.
typedef struct {
  uint sample;
  int channel;
  int y;
  int x;
} Tile;

// Takes the fastest coordinate off `index`.
static inline int take_coordinate(uint* index, uint extent, uint step) {
  const uint steps = (extent + step - 1) / step;
  const uint rest = *index / steps;
  const uint coordinate = (*index - rest * steps) * step;
  *index = rest;
  return coordinate;
}

static inline Tile nhwc_tile(const Layer* layer, int rows, int columns) {
  Tile tile = {(uint)get_global_id(0), 0, 0, 0};
  tile.channel = take_coordinate(&tile.sample, layer->dst_c, VEC_SIZE);
  tile.x = take_coordinate(&tile.sample, layer->dst_w, columns);
  tile.y = take_coordinate(&tile.sample, layer->dst_h, rows);
  return tile;
}

static inline Tile nchw_tile(const Layer* layer, int rows) {
  Tile tile = {(uint)get_global_id(0), 0, 0, 0};
  tile.x = take_coordinate(&tile.sample, layer->dst_w, VEC_SIZE);
  tile.y = take_coordinate(&tile.sample, layer->dst_h, rows);
  tile.channel = take_coordinate(&tile.sample, layer->dst_c, 1);
  return tile;
}

static inline global DATA_TYPE* nhwc_output(const Layer* layer, Tile tile) {
  return layer->dst + (((long)tile.sample * layer->dst_h + tile.y) * layer->dst_w + tile.x) * layer->dst_c +
         tile.channel;
}

static inline global DATA_TYPE* nchw_output(const Layer* layer, Tile tile) {
  return layer->dst +
         (((long)tile.sample * layer->dst_c + tile.channel) * layer->dst_h + tile.y) * layer->dst_w + tile.x;
}

static inline const global DATA_TYPE* nhwc_pixel(const Layer* layer, uint sample, int row, int column) {
  return layer->src + (((long)sample * layer->src_h + row) * layer->src_w + column) * layer->src_c;
}

static inline const global DATA_TYPE* nchw_row(const Layer* layer, uint sample, int channel, int row) {
  return layer->src + (((long)sample * layer->src_c + channel) * layer->src_h + row) * layer->src_w;
}

static inline bool is_within(int index, int extent) { return (uint)index < (uint)extent; }

// Loads a whole vector, or padding. Only the load is conditional, so that a GPU predicates it and
// keeps many in flight.
ALWAYS_INLINE wordv load_words_or_pad(const Layer* layer, const global DATA_TYPE* address, bool exists,
                                      bool is_aligned) {
  wordv words = pack_words((storedv)((STORED_TYPE)PADDING_OF(*layer)));
  if (exists)
    words = is_aligned ? load_words(address) : pack_words(VLOAD((const global STORED_TYPE*)address));
  return words;
}

ALWAYS_INLINE storedv load_or_pad(const Layer* layer, const global DATA_TYPE* address, bool exists,
                                  bool is_aligned) {
  return unpack_words(load_words_or_pad(layer, address, exists, is_aligned));
}
