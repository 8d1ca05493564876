#pragma once

#include <stdexcept>

namespace fuselab {

// Bad usage or a bad file: exit 2.
class InputError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// A fault in an operator's file that only some case shows, perhaps in the middle of a run.
class FormulaError : public InputError {
 public:
  using InputError::InputError;
};

// A device is missing or lost: exit 3.
class DeviceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The user asked to stop. Not a runtime_error, so that nothing takes it for a kernel's fault.
class Interrupted : public std::exception {};

// Makes SIGINT and SIGTERM end the work at the next call of throw_if_interrupted.
void catch_interrupts();
void throw_if_interrupted();

}  // namespace fuselab
