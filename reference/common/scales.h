#pragma once

#include "reference/common/case.h"
#include "reference/common/draw.h"

namespace fuselab {

// Each kind of input comes with its own scales and zero points. These functions keep what a case states.

// `order` tells an operator's inputs apart, so that their parameters differ.
const Quantization& choose_input_scale(Case& c, const std::string& name, InputKind kind, int order);

// `results` is the range that the tensor must hold, after any activation.
const Quantization& choose_output_scale(Case& c, const std::string& name, InputKind kind, Range results);

// Chooses an input's scale, and gives the real values that it spans with this kind.
Range choose_input_span(Case& c, const std::string& name, InputKind kind, int order);

// The range of `function` over a grid of points in both ranges.
Range range_of(const std::function<double(double, double)>& function, Range first, Range second = {0, 0});

// What Draw needs to know of a tensor's quantization; nothing for other types.
Values quantized_as(const Case& c, std::string_view name, Values values = {});

void require_clamping_activation(const Case& c, std::string_view subject);

}  // namespace fuselab
