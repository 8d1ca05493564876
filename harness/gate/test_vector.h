#pragma once

#include "harness/device/protocol/messages.h"
#include "harness/spec/manifest.h"
#include "harness/spec/resolved_case.h"

namespace fuselab {

// One set of inputs for a case, with what the outputs must then be.
struct TestVector {
  // With complete quantization.
  ResolvedCase resolved;
  // Nothing where the values were not drawn, and so cannot be drawn again for another shape.
  std::optional<InputKind> kind;
  std::string label;
  protocol::Tensors tensors;
  // Tells a worker whether it already holds these tensors.
  std::uint64_t serial = 0;
  // The kernel's contract lets some element be further off than the derived bound would.
  bool contract_is_wider = false;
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
