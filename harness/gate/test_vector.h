#pragma once

#include <atomic>
#include <mutex>

#include "harness/device/worker.h"
#include "harness/spec/manifest.h"
#include "harness/spec/resolved_case.h"

namespace fuselab {

// One set of inputs for a case, with what the outputs must then be. Copies share their tensors.
class TestVector {
 public:
  // Its tensors are made when they are first needed here, which is never if a worker makes them and they
  // pass.
  TestVector(ResolvedCase of, Recipe recipe);
  TestVector(ResolvedCase of, TestTensors given, std::string name);

  // Any thread may call this.
  const TestTensors& tensors() const;
  // Only before the test vector is shared.
  TestTensors& tensors_to_change();
  // The expected values of a part of a huge case, and otherwise all.
  std::shared_ptr<const TestTensors> sample() const;

  // Of the inputs and the expected values.
  std::int64_t held_bytes() const { return state_->held_bytes; }
  bool is_huge() const;
  // Whether that costs less than making and sending the tensors.
  bool goes_as_recipe(const Worker& worker) const;
  protocol::TestData data_for(const Worker& worker) const;
  // Does nothing if the worker has it.
  protocol::Reply send_to(Worker& worker) const;

  // What a launch that is only timed takes: this one if the worker has it, and otherwise its inputs alone.
  const TestVector& for_timing(const Worker& worker) const;

  // With complete quantization.
  ResolvedCase resolved;
  // Nothing where the values were not drawn, and so cannot be drawn again for another shape.
  std::optional<InputKind> kind;
  std::string label;

 private:
  struct State {
    std::shared_ptr<const Recipe> recipe{};
    std::once_flag making{};
    std::atomic<bool> is_made = false;
    std::shared_ptr<TestTensors> tensors = std::make_shared<TestTensors>();
    std::int64_t held_bytes = 0;
    bool inputs_only = false;
    // Tells a worker whether it already holds these tensors.
    std::uint64_t serial = 0;
    std::once_flag leaving_outputs{};
    std::shared_ptr<const TestVector> without_outputs{};
  };

  void note_size(bool inputs_only);

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

struct InputSpec {
  InputKind kind = InputKind::ordinary;
  Allowances allowances;
  std::uint64_t seed = 0;
  // The case's .npy files replace the drawn values.
  bool with_files = false;
  // Changes the inputs before the reference sees them.
  std::function<void(Inputs&)> adjust{};
  // A launch that is only timed needs no expected values.
  bool inputs_only = false;
};

TestVector make_test_vector(const ResolvedCase& resolved, const InputSpec& input);
// On these tensors; the derived ones are filled in.
TestVector given_test_vector(const ResolvedCase& resolved, Inputs inputs, const Allowances& allowances,
                             bool inputs_only);

// For each input, the case's range and the kernel's together; low > high where they have nothing in common.
std::vector<Range> input_ranges(const Case& c, const Allowances& allowances);

// Whether a pass on the test vectors so far says anything: it does not if nearly every expected value is
// one constant, or if zeros would pass.
class Evidence {
 public:
  Evidence() = default;
  explicit Evidence(const TestVector& test);

  void merge(const Evidence& other);
  // Why a pass would be empty; nothing if it would not be.
  std::optional<std::string> emptiness() const;
  // The elements with no finite bound, which take any value.
  std::int64_t unbounded() const { return unbounded_; }

 private:
  // Of the values that are common in a test vector.
  std::map<double, std::int64_t> counts_;
  std::int64_t sampled_ = 0;
  bool zeros_fail_ = false;
  std::int64_t unbounded_ = 0;
  // Of a formula, whose inputs are drawn so that nearly all have a bound.
  std::int64_t formula_elements_ = 0;
};

}  // namespace fuselab
