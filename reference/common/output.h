#pragma once

#include <functional>

#include "reference/common/operator.h"

namespace fuselab {

// Collects an operator's results before the activation, and turns them into what a kernel must store.
class Output {
 public:
  Output(const TensorSpec& spec, const Arithmetic& arithmetic, Piece piece);

  // Those of the piece. An index always counts from the start of the whole tensor.
  Interval indices() const { return indices_; }
  void set(std::int64_t index, Bounded result) {
    expected_.value[index - indices_.begin] = result.value;
    expected_.bound[index - indices_.begin] = result.error;
  }
  // Sets each element, on all processors.
  void fill(const std::invocable<std::int64_t> auto& result_at) {
    for_each_block(indices_, [&](Interval block) {
      for (std::int64_t index = block.begin; index < block.end; ++index) set(index, result_at(index));
    });
  }

  // Applies the activation to every element, or to those that `selected` picks.
  Output& activate(const Activation& activation, const std::function<bool(std::int64_t)>& selected = nullptr);
  // Rounds to a float type, or quantizes with the case's parameters for the tensor `name`.
  Expected finish(const Case& c, std::string_view name);
  // For results that are stored values already.
  Expected as_set() { return std::move(expected_); }

 private:
  Bounded at(std::int64_t index) const {
    return {expected_.value[index - indices_.begin], expected_.bound[index - indices_.begin]};
  }
  void relax(double least_scale);

  Interval indices_;
  Expected expected_;
  const Arithmetic& arithmetic_;
  double natural_scale_ = 0;
};

// A braced list would copy the result, which can be gigabytes.
inline std::vector<Expected> one_output(Expected expected) {
  std::vector<Expected> outputs;
  outputs.push_back(std::move(expected));
  return outputs;
}

// The real value of an element of a float or quantized input.
class RealReader {
 public:
  RealReader(const Case& c, std::string_view name, const Tensor& tensor, const Arithmetic& arithmetic)
      : tensor_(tensor),
        arithmetic_(arithmetic),
        quantization_(is_quantized(tensor.dtype) && !tensor.empty() ? &c.quantization.find(name)->second
                                                                    : nullptr) {}

  Bounded operator[](std::int64_t index) const {
    const double stored = tensor_[index];
    return quantization_ != nullptr ? quantization_->dequantize(stored, arithmetic_)
                                    : arithmetic_.input(stored, tensor_.dtype);
  }
  Bounded at_or(std::int64_t index, double absent) const {
    return tensor_.empty() ? Bounded{absent} : (*this)[index];
  }

 private:
  const Tensor& tensor_;
  const Arithmetic& arithmetic_;
  const Quantization* quantization_;
};

}  // namespace fuselab
