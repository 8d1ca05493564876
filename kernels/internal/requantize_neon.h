// Says which steps of a requantisation the fused activation makes needless.
#pragma once

#include "activation_neon.h"
#include "quantized_neon.h"

constexpr bool kRectifies = kActivation == Activation::relu || kActivation == Activation::brelu;

template <typename Element>
using ActivatedStage = OutputStage<Element, kActivation != Activation::identity>;
