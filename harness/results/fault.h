#pragma once

#include "harness/results/json_fields.h"

namespace fuselab {

// One element that is not what it should be.
struct WrongElement {
  std::string tensor;
  Shape coordinates;
  double actual = 0;
  double expected = 0;
  double bound = 0;

  static void fields(auto& self, auto& io) {
    io("tensor", self.tensor);
    io("coordinates", self.coordinates);
    io("expected", self.expected, Key::written);
    io("actual", self.actual, Key::written);
    io("bound", self.bound, Key::written);
  }
};

// Why a variant did not pass.
struct Fault {
  FaultKind kind = FaultKind::other;
  std::string message;
  // The smallest case found that shows it, and the kind of input.
  std::optional<CaseRecord> smallest{};
  std::string input_kind{};
  std::optional<WrongElement> element{};
  std::string inputs{};
  Names patterns{};
  Names map{};
  // The command that shows it again.
  std::string reproduce{};
  // The same for the top of the checkout on any machine.
  std::string reproduce_in_checkout{};
  bool while_timed = false;
  // For a timeout, the limit that was passed.
  double timeout_seconds = 0;

  std::string headline() const { return message.substr(0, message.find('\n')); }
  // All of it for people: the message, the smallest case, the inputs, the map and the command.
  Names lines() const;

  static void fields(auto& self, auto& io) {
    io("kind", self.kind);
    io("message", self.message, Key::required);
    io("case", self.smallest);
    io("input_kind", self.input_kind);
    io("element", self.element);
    io("inputs", self.inputs);
    io("patterns", self.patterns);
    io("map", self.map);
    io("reproduce", self.reproduce);
    io("reproduce_in_checkout", self.reproduce_in_checkout);
    io("while_timed", self.while_timed);
    io("timeout_seconds", self.timeout_seconds);
  }
};

}  // namespace fuselab
