#pragma once

#include "harness/device/protocol/wire.h"
#include "reference/registry.h"

// A case in a frame. Only the operators that are written in C++ can travel, and input files stay behind.
namespace fuselab::wire {

template <>
struct Fields<Case> {
  static void of(auto& self, auto& io) {
    const std::vector<const Operator*>& operators = all_operators();
    std::uint64_t position = std::ranges::find(operators, self.op) - operators.begin();
    io(position);
    if (position >= operators.size()) throw Error("a frame names an unknown operator");
    if constexpr (requires { self.op = nullptr; }) self.op = operators[position];
    io(self.dtype, self.dtypes, self.shape, self.activation.type, self.activation.a, self.activation.b,
       self.fields, self.in_place, self.strided, self.spacing, self.per_channel, self.quantization,
       self.range, self.tolerance, self.edge_values);
  }
};

template <>
struct Fields<Spacing> {
  static void of(auto& self, auto& io) { io(self.offset, self.gap); }
};

template <>
struct Fields<Quantization> {
  static void of(auto& self, auto& io) { io(self.scales, self.zero_point); }
};

template <>
struct Fields<Tolerance> {
  static void of(auto& self, auto& io) { io(self.abs, self.rel); }
};

}  // namespace fuselab::wire
