#pragma once

#include <span>

#include "reference/common/geometry.h"

namespace fuselab {

// A stretch of one output's sum: `length` inputs and weights, each `step` apart.
struct Run {
  std::int64_t input = 0;
  std::int64_t weight = 0;
  std::int64_t length = 1;
  std::int64_t input_step = 1;
  std::int64_t weight_step = 1;
};

// An operator whose outputs are a bias plus a sum of inputs times weights, in floats or requantised.
// Its tensors are src, weights, bias, multipliers, shifts, scales and dst. With the fields has_residual and
// has_slopes, residual and slopes follow the bias.
class WeightedOperator : public Operator {
 public:
  WeightedOperator(std::string name, std::string summary, const std::vector<Field>& fields,
                   std::vector<std::string> symbols);

  std::vector<TensorSpec> usual_tensors(const Case& c) const final;
  void choose_quantization(Case& c, InputKind kind) const final;
  Inputs draw(const Case& c, Draw& draw) const final;
  void derive(const Case& c, Inputs& inputs) const final;
  std::vector<Expected> evaluate(const Case& c, const Inputs& inputs,
                                 const Arithmetic& arithmetic) const final;

 protected:
  struct Shapes {
    TensorSpec src;
    TensorSpec weights;
    TensorSpec dst;
    std::int64_t channels = 1;
  };
  using Visit = std::function<void(std::int64_t index, std::int64_t channel, std::span<const Run> runs)>;

  virtual Shapes shapes(const Case& c) const = 0;
  // Calls `visit` once for each output. Taps outside the input belong to no run.
  virtual void for_each_output(const Case& c, const Visit& visit) const = 0;
  void validate(Case& c) const override;

 private:
  bool takes_residual() const { return tensor_index("residual") >= 0; }
  Expected evaluate_floats(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic) const;
  Expected evaluate_quantized(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic) const;
};

// The factor from accumulators to stored values for one channel of a case with complete quantization.
float requantization_factor(const Case& c, std::int64_t channel);

}  // namespace fuselab
