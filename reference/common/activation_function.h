#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "reference/common/arithmetic.h"
#include "reference/tensor/tensor.h"

namespace fuselab {

enum class ActivationType : std::uint8_t {
  identity,
  logistic,
  tanh,
  relu,
  brelu,
  lu_brelu,
  lrelu,
  srelu,
  abs,
  square,
  sqrt,
  linear,
  elu,
  hard_swish,
  swish,
  gelu,
  gelu_tanh,
  hard_sigmoid,
};

enum class Constant : std::uint8_t { unused, optional, required };

struct ActivationTraits {
  std::string_view name;
  std::string_view acl_name;
  std::string_view formula;
  Constant a = Constant::unused;
  Constant b = Constant::unused;
  // For optional constants.
  float default_a = 1;
  float default_b = 1;
};

inline constexpr std::array<ActivationTraits, 18> kActivations{{
    {"identity", "identity", "x"},
    {"logistic", "logistic", "1 / (1 + e^-x)"},
    {"tanh", "tanh", "a * tanh(b * x)", Constant::optional, Constant::optional},
    {"relu", "relu", "max(0, x)"},
    {"brelu", "bounded_relu", "min(a, max(0, x))", Constant::required},
    {"lu_brelu", "lu_bounded_relu", "min(a, max(b, x))", Constant::required, Constant::required},
    {"lrelu", "leaky_relu", "x if x > 0, else a * x", Constant::required},
    {"srelu", "soft_relu", "ln(1 + e^x)"},
    {"abs", "abs", "|x|"},
    {"square", "square", "x * x"},
    {"sqrt", "sqrt", "sqrt(x)"},
    {"linear", "linear", "a * x + b", Constant::required, Constant::required},
    {"elu", "elu", "x if x >= 0, else a * (e^x - 1)", Constant::optional},
    {"hard_swish", "hard_swish", "x * min(6, max(0, x + 3)) / 6"},
    {"swish", "swish", "x / (1 + e^(-a * x))", Constant::optional},
    {"gelu", "gelu", "x / 2 * (1 + erf(x / sqrt(2)))"},
    {"gelu_tanh", "gelu_tanh", "x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)))"},
    {"hard_sigmoid", "hard_sigmoid", "min(1, max(0, a * x + b))", Constant::optional, Constant::optional,
     0.2F, 0.5F},
}};

constexpr const ActivationTraits& traits(ActivationType type) {
  return kActivations[static_cast<std::size_t>(type)];
}

struct Activation {
  ActivationType type = ActivationType::identity;
  float a = 0;
  float b = 0;

  // Identity and the relu probe group do nothing but clamp.
  bool only_clamps() const;
  // The whole line for activations that do more than clamp.
  Range clamp() const;
  bool needs_nonnegative_input() const { return type == ActivationType::sqrt; }
  double operator()(double x) const;
  Bounded apply(Bounded x, const Arithmetic& arithmetic) const;
  // The size of output against which an approximation's error is measured, however small one
  // output happens to be; 0 for activations that need no approximation.
  double natural_scale() const;

  bool operator==(const Activation&) const = default;
};

// x above 0, and x * slope elsewhere.
Bounded bounded_prelu(Bounded x, Bounded slope, const Arithmetic& arithmetic);

}  // namespace fuselab
