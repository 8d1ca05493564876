#pragma once

#include <memory>

#include "reference/common/accuracy.h"
#include "reference/common/operator.h"

namespace fuselab {

// One set of inputs, with what the outputs must then be. A tensor that is shorter than its buffer repeats.
struct TestTensors {
  Inputs inputs;
  std::vector<Expected> outputs;
  // The kernel's contract lets some element be further off than the derived bound would.
  bool contract_is_wider = false;

  static void fields(auto& self, auto& io) { io(self.inputs, self.outputs, self.contract_is_wider); }
};

// All that a test vector follows from. Any machine makes the same tensors of it.
struct Recipe {
  // With complete quantization.
  std::shared_ptr<const Case> c;
  InputKind kind = InputKind::ordinary;
  std::uint64_t seed = 0;
  Precision precision{};
  // For each input.
  std::vector<Range> ranges{};
  std::optional<Accuracy> contract{};
  // A launch that is only timed needs no expected values.
  bool inputs_only = false;

  static void fields(auto& self, auto& io) {
    io(self.c, self.kind, self.seed, self.precision, self.ranges, self.contract, self.inputs_only);
  }
};

// What the reference needs to know of some inputs, besides their values.
struct InputFacts {
  // Nothing for values that were given, and not drawn.
  std::optional<InputKind> kind{};
  bool are_exact = false;
  // The range has left a tensor no value for which the operator is defined, so a pass would say nothing.
  bool miss_domain = false;
};

InputFacts draw_inputs(const Recipe& recipe, Inputs& inputs);
// Sets the tensors' outputs to the expected values of that piece.
void compute_outputs(const Recipe& recipe, const InputFacts& facts, TestTensors& tensors, Piece piece = {});

}  // namespace fuselab
