#pragma once

#include <string>

#include "reference/tensor/tensor.h"

namespace fuselab {

enum class Backend : std::uint8_t { opencl, neon };

constexpr std::string_view name_of(Backend backend) { return backend == Backend::opencl ? "opencl" : "neon"; }

// Rows inside a buffer. Extents are in elements, fastest first, and always kMaxRank of them.
struct Box {
  std::int64_t offset = 0;
  Shape extents;

  bool operator==(const Box&) const = default;
  static void fields(auto& self, auto& io) { io(self.offset, self.extents); }
};

// One allocation that a kernel is given. Scratch memory has neither an input nor an output.
struct Buffer {
  std::string name;
  DType dtype = DType::f32;
  // Positions among the test vector's inputs and outputs, or -1. A tensor that is used in place has both.
  std::int32_t input = -1;
  std::int32_t output = -1;
  std::int64_t bytes = 0;
  // In bytes, fastest first.
  Shape strides;
  Box elements;
  // The elements and the padding that the kernel may touch.
  Box padded;
  bool has_fill = false;
  double fill = 0;

  bool is_scratch() const { return input < 0 && output < 0; }
  bool operator==(const Buffer&) const = default;
  static void fields(auto& self, auto& io) {
    io(self.name, self.dtype, self.input, self.output, self.bytes, self.strides, self.elements, self.padded,
       self.has_fill, self.fill);
  }
};

enum class ArgumentKind : std::uint8_t { pointer, int32, uint32, int64, float32, local, image };

struct Argument {
  ArgumentKind kind = ArgumentKind::pointer;
  // For pointers and images; -1 is a null pointer.
  std::int32_t buffer = -1;
  // An integer, the bytes of local memory, or an image's width.
  std::int64_t integer = 0;
  std::int64_t height = 0;
  float real = 0;

  static void fields(auto& self, auto& io) {
    io(self.kind, self.buffer, self.integer, self.height, self.real);
  }
};

struct Call {
  std::string entry;
  // The arguments of each thread. OpenCL has one share.
  std::vector<std::vector<Argument>> shares;
  Shape global;
  // Empty where the driver chooses.
  Shape local;

  static void fields(auto& self, auto& io) { io(self.entry, self.shares, self.global, self.local); }
};

struct Launch {
  std::string program;
  std::vector<Buffer> buffers;
  // At most one: the untimed call that fills scratch memory.
  std::vector<Call> prepare;
  Call call;

  static void fields(auto& self, auto& io) { io(self.program, self.buffers, self.prepare, self.call); }
};

}  // namespace fuselab
