#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>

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
  // Weights and the like, which `prepare` may read.
  bool is_constant = false;
  // With a layout, an element's place is the sum of an entry of each table. The tables are the digits of its
  // index, fastest first. `padded` is then one row over all places, and those without an element are spare.
  std::vector<Shape> layout{};
  // What an output's spare places must hold after a launch.
  bool has_final_fill = false;
  double final_fill = 0;

  bool is_scratch() const { return input < 0 && output < 0; }
  // An input that differs from launch to launch.
  bool is_data() const { return input >= 0 && (!is_constant || output >= 0); }
  bool operator==(const Buffer&) const = default;
  static void fields(auto& self, auto& io) {
    io(self.name, self.dtype, self.input, self.output, self.bytes, self.strides, self.elements, self.padded,
       self.has_fill, self.fill, self.is_constant, self.layout, self.has_final_fill, self.final_fill);
  }
};

// Visits the place of each element of a layout, in the order of the elements.
template <typename Visit>
void for_each_place(std::span<const Shape> tables, const Visit& visit, std::int64_t start = 0) {
  for (const std::int64_t offset : tables.back()) {
    if (tables.size() == 1) {
      visit(start + offset);
    } else {
      for_each_place(tables.first(tables.size() - 1), visit, start + offset);
    }
  }
}

struct ScalarType {
  std::string_view name;
  // In a signature; see signature.h.
  char letter;
  std::size_t bytes;
  // Of an integer. Expressions compute in double, which is exact up to 2^53.
  double lowest = 0;
  double highest = 0;

  constexpr bool is_integer() const { return highest > 0; }
};

inline constexpr auto kScalarTypes = std::to_array<ScalarType>({
    {"char", 'c', 1, -0x80, 0x7f},
    {"uchar", 'c', 1, 0, 0xff},
    {"bool", 'c', 1, 0, 1},
    {"short", 's', 2, -0x8000, 0x7fff},
    {"ushort", 's', 2, 0, 0xffff},
    {"int", 'i', 4, -0x1p31, 0x1p31 - 1},
    {"uint", 'i', 4, 0, 0x1p32 - 1},
    {"long", 'L', 8, -0x1p53, 0x1p53},
    {"ulong", 'L', 8, 0, 0x1p53},
    // Of CPU kernels only. It has 4 bytes where pointers do.
    {"size_t", 'L', 8, 0, 0x1p53},
    {"half", 'h', 2},
    {"float", 'f', 4},
    {"double", 'd', 8},
});

// The type that a name such as "uint" or "float4" starts with, and its lanes; null if it names none.
inline std::pair<const ScalarType*, std::size_t> find_scalar_type(std::string_view name) {
  for (const ScalarType& type : kScalarTypes) {
    if (name == type.name) return {&type, 1};
    for (const std::size_t lanes : {2, 3, 4, 8, 16}) {
      if (name.starts_with(type.name) && name.substr(type.name.size()) == std::to_string(lanes))
        return {&type, lanes};
    }
  }
  return {nullptr, 0};
}

enum class ArgumentKind : std::uint8_t { pointer, integer, real, vector, structure, local, image };

// A member of a struct that points to a buffer.
struct Pointer {
  std::int64_t offset = 0;
  std::int32_t buffer = 0;

  static void fields(auto& self, auto& io) { io(self.offset, self.buffer); }
};

struct Argument {
  ArgumentKind kind = ArgumentKind::pointer;
  // For pointers and images; -1 is a null pointer.
  std::int32_t buffer = -1;
  // An integer, the bytes of local memory, or an image's width.
  std::int64_t integer = 0;
  std::int64_t height = 0;
  // A scalar, a vector or a struct as it lies in memory.
  std::string bytes{};
  std::vector<Pointer> pointers{};
  // The letter of a scalar's type; for a vector, its lanes follow.
  std::string type{};
  // For an image that is a view of its buffer, the type of a pixel, such as "half4".
  std::string pixel{};
  // A CPU kernel finds a scalar extended to this many bytes, and junk in the rest of its register or slot.
  std::int32_t extended_to = 0;

  static void fields(auto& self, auto& io) {
    io(self.kind, self.buffer, self.integer, self.height, self.bytes, self.pointers, self.type, self.pixel,
       self.extended_to);
  }
};

// Those of NEON, SVE and SME.
enum class VectorMode : std::uint8_t { fixed, scalable, streaming };

struct Call {
  std::string entry;
  // The arguments of each thread. OpenCL has one share.
  std::vector<std::vector<Argument>> shares;
  Shape global;
  // Empty where the driver chooses.
  Shape local;
  // For the driver's messages only: where the manifest states it, and what to call it among several.
  std::string place{};
  std::string label{};
  // The length that a CPU kernel's vectors are set to.
  VectorMode vector_mode = VectorMode::fixed;
  std::int32_t vector_bytes = 0;

  bool is_given(std::size_t buffer) const {
    const auto is_it = [&](const auto& part) { return std::cmp_equal(part.buffer, buffer); };
    return std::ranges::any_of(shares.at(0), [&](const Argument& argument) {
      return is_it(argument) || std::ranges::any_of(argument.pointers, is_it);
    });
  }
  static void fields(auto& self, auto& io) {
    io(self.entry, self.shares, self.global, self.local, self.vector_mode, self.vector_bytes);
  }
};

struct Launch {
  std::string program;
  std::vector<Buffer> buffers;
  // The untimed calls, which fill scratch memory from constants; and the timed ones.
  std::vector<Call> prepare;
  std::vector<Call> steps;

  // The calls are numbered through both lists.
  std::size_t calls() const { return prepare.size() + steps.size(); }
  const Call& call(std::size_t number) const {
    return number < prepare.size() ? prepare[number] : steps.at(number - prepare.size());
  }
  bool prepare_is_given(std::size_t buffer) const {
    return std::ranges::any_of(prepare, [&](const Call& each) { return each.is_given(buffer); });
  }
  static void fields(auto& self, auto& io) { io(self.program, self.buffers, self.prepare, self.steps); }
};

}  // namespace fuselab
