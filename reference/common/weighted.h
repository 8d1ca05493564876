#pragma once

#include "reference/common/geometry.h"
#include "reference/common/products.h"

namespace fuselab {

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

 protected:
  struct Shapes {
    TensorSpec src;
    TensorSpec weights;
    TensorSpec dst;
    std::int64_t channels = 1;
  };

  virtual Shapes shapes(const Case& c) const = 0;
  virtual ProductLayout product_layout(const Case& c) const = 0;
  void validate(Case& c) const override;

 private:
  bool takes_residual() const { return tensor_index("residual") >= 0; }
  Inputs draw_floats(const Case& c, Draw& draw) const;
  bool sums_vanish(const Case& c, const Inputs& inputs) const;
  std::vector<Expected> compute(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                                Piece piece) const final;
  Expected compute_floats(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                          Output& output) const;
  Expected compute_quantized(const Case& c, const Inputs& inputs, const Arithmetic& arithmetic,
                             Output& output) const;
};

// The factor from accumulators to stored values for one channel of a case with complete quantization.
float requantization_factor(const Case& c, std::int64_t channel);

}  // namespace fuselab
