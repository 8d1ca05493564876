// What the programs that count a NEON peer's instructions share. They run under fuselab-count, on one thread.
#pragma once

#include <iostream>
#include <string>

#include "harness/device/worker/counter/markers.h"

// This is the Layer of layers.py.
struct Layer {
  std::string op;
  std::string activation;
  std::string dtype;
  unsigned h = 0;
  unsigned w = 0;
  unsigned c = 0;
  unsigned out_channels = 0;
  unsigned kernel = 0;
  unsigned stride = 0;
  unsigned padding = 0;

  unsigned outputs_along(unsigned inputs) const { return (inputs + 2 * padding - kernel) / stride + 1; }
  unsigned out_c() const { return out_channels != 0 ? out_channels : c; }
};

// A peer that lacks a layer throws this.
struct Unsupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

template <typename Task>
std::int64_t instructions_of(const Task& task) {
  return fuselab::counter::count_instructions(task) - fuselab::counter::count_instructions([] {});
}

// Reads a layer from each line of the input, and prints a line with its count or with why there is none.
inline int serve_layers(std::int64_t (*count)(const Layer&)) {
  for (Layer layer; std::cin >> layer.op >> layer.activation >> layer.dtype >> layer.h >> layer.w >>
                    layer.c >> layer.out_channels >> layer.kernel >> layer.stride >> layer.padding;) {
    try {
      std::cout << count(layer);
    } catch (const std::exception& error) {
      const std::string reason = error.what();
      std::cout << "none: " << reason.substr(0, reason.find('\n'));
    }
    std::cout << "\n" << std::flush;
  }
  return 0;
}
