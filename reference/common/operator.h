#pragma once

#include "reference/common/case.h"
#include "reference/common/draw.h"
#include "reference/tensor/expected.h"
#include "reference/tensor/threads.h"

namespace fuselab {

// Of any one tensor.
inline constexpr double kMostElements = 0x1p40;

// A real is not negative. A number may be, and is held as an integer if it is whole.
enum class FieldKind : std::uint8_t { flag, count, real, choice, pair, shape, padding, number };

struct Field {
  std::string name;
  FieldKind kind = FieldKind::flag;
  // Without one, a case must state the field.
  std::optional<FieldValue> default_value{};
  // What the probes try besides the case's own value. For a choice, these are all the choices.
  std::vector<FieldValue> values{};
  // A field such as `function` is never varied, and leads a result's id.
  bool names_the_operation = false;
  // A manifest claims only the default unless its `supports` names the field.
  bool opt_in = false;
};

Field flag_field(std::string name);
Field choice_field(std::string name, const std::vector<std::string>& choices, bool first_is_default = true);

enum class Role : std::uint8_t {
  // Data that flows through a network. Only this and outputs can be strided.
  input,
  // Weights and per-channel vectors.
  coefficients,
  // Computed from the quantization, and offered to kernels.
  derived,
  output,
};

struct TensorName {
  std::string name;
  Role role = Role::input;
  // It is present only with an opt-in field, and changes nothing for a kernel that does not claim that.
  bool opt_in = false;
};

// Says which extents n, h, w and c stand for.
enum class Layout : std::uint8_t { nhwc, nchw, samples };

struct TensorSpec {
  // Empty for an absent optional tensor.
  Shape shape;
  DType dtype = DType::f32;
  Layout layout = Layout::nhwc;

  bool present() const { return !shape.empty(); }
  std::int64_t size() const { return present() ? element_count(shape) : 0; }
};

// An extent that probes and shrinking can set freely, from 1 upwards.
struct Axis {
  std::int64_t value = 1;
  // Probes try every value from 1 to `sweep`.
  std::int64_t sweep = 3;
  // Its values while another axis is swept; `vector_and_tail` is enough for a vector loop and a tail.
  std::int64_t small = 2;
  std::int64_t vector_and_tail = 3;
  // Its value in the probe of over a million elements.
  std::int64_t large = 1;
  // How much it must grow to give one more output, as with a stride.
  std::int64_t step = 1;
  // Outputs along it in a probe that every form gets, enough for several blocks; 0 for no such probe.
  std::int64_t extended = 0;
  // Its value in a probe of one very long reduction; 0 for no such probe.
  std::int64_t longest = 0;
};

struct OperatorInfo {
  std::string name;
  std::string summary;
  // Outputs come last. In place, the first output lies over the first input.
  std::vector<TensorName> tensors;
  std::vector<DType> dtypes;
  std::vector<Field> fields{};
  // Further names for manifests' expressions, in the order of Operator::symbols.
  std::vector<std::string> symbols{};
  bool takes_activation = true;
  bool can_be_in_place = false;
  bool has_quantized_weights = false;
  // Every kernel gets a macro such as SRC_TYPE for each tensor, not only one that has `supports.dtypes`.
  bool defines_tensor_types = false;

  // The rest is for an operator from a file. A case states its axes by name, and they are its shape.
  std::vector<std::string> axes{};
  bool reduces = false;
  std::string file{};
  std::string hash{};

  bool is_formula() const { return !axes.empty(); }
};

// One tensor for each of OperatorInfo::tensors but the outputs.
using Inputs = std::vector<Tensor>;

// One of `count` equal parts of each output.
struct Piece {
  std::int64_t number = 0;
  std::int64_t count = 1;

  Interval of(std::int64_t elements) const {
    return {elements * number / count, elements * (number + 1) / count};
  }
};

// Everything that fuselab knows about one operator.
class Operator {
 public:
  explicit Operator(OperatorInfo info) : info_(std::move(info)) {}
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  virtual ~Operator() = default;

  const OperatorInfo& info() const { return info_; }
  const Field* find_field(std::string_view name) const;
  // -1 if the operator has no such tensor.
  int tensor_index(std::string_view name) const;
  std::size_t input_count() const;

  // Gives cases that mean the same one spelling, and throws CaseError for one that means nothing.
  void canonicalize(Case& c) const;

  // With the types that the case's `dtypes` give them.
  std::vector<TensorSpec> tensors(const Case& c) const;
  virtual std::vector<double> symbols(const Case& /*c*/) const { return {}; }
  virtual bool broadcasts(const Case& /*c*/) const { return false; }
  // Multiply-adds for each element of the first output.
  virtual std::int64_t terms(const Case& /*c*/) const { return 1; }
  // That differs where outputs share a sum, as in a norm.
  virtual std::int64_t longest_sum(const Case& c) const { return terms(c); }

  // Which entry of the per-channel vectors an element of an output uses.
  virtual std::int64_t channel_of(const Case& c, std::size_t tensor, std::int64_t index) const;

  // Fills in the quantization that the case leaves out, to suit a kind of input.
  virtual void choose_quantization(Case& /*c*/, InputKind /*kind*/) const {}
  virtual Inputs draw(const Case& c, Draw& draw) const = 0;
  // Fills in the tensors that follow from the quantization.
  virtual void derive(const Case& /*c*/, Inputs& /*inputs*/) const {}
  // One result for each output. The case's quantization is complete. A formula has only one piece.
  std::vector<Expected> evaluate(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                 Piece piece = {}) const {
    return compute(c, inputs, arithmetic, piece);
  }

  // The first axis counts independent samples.
  virtual std::vector<Axis> axes(const Case& c) const = 0;
  virtual void resize(Case& c, const Shape& extents) const = 0;
  // Forms that no field's values describe, such as other ranks and ways to broadcast.
  virtual std::vector<Case> other_forms(const Case& /*c*/) const { return {}; }
  // Values of several fields together that kernels often have a path of their own for.
  virtual std::vector<Case> usual_forms(const Case& /*c*/) const { return {}; }
  virtual bool field_matters(const Case& /*c*/, std::string_view /*name*/) const { return true; }
  virtual void shorten_sum(Case& /*c*/) const {}

 protected:
  virtual std::vector<TensorSpec> usual_tensors(const Case& c) const = 0;
  virtual void validate(Case& c) const = 0;
  virtual std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                        Piece piece) const = 0;

 private:
  void validate_dtypes(Case& c) const;
  void validate_quantization(Case& c) const;

  OperatorInfo info_;
};

// Elements of the first output times the terms of each.
double multiply_adds(const Case& c);

Shape axis_values(const std::vector<Axis>& axes, std::int64_t Axis::* member);
// The case with other extents. Nothing if the operator refuses it, and `refusal` then says why.
std::optional<Case> resized(Case c, const Shape& extents, std::string* refusal = nullptr);

}  // namespace fuselab
