#include "reference/common/recipe.h"

#include <span>

namespace fuselab {
namespace {

// In multiply-adds, for a second run of the reference.
constexpr double kMostTypicalWork = 1e7;

void widen(Expected& expected, const Tolerance& tolerance) {
  for (std::int64_t index = 0; index < expected.size(); ++index) {
    if (std::isfinite(expected.value[index]))
      expected.bound[index] += tolerance.abs + tolerance.rel * std::abs(expected.value[index]);
  }
}

// An allowance or a tolerance says nothing of how the errors are spread.
void add_typical_bounds(const Recipe& recipe, TestTensors& tensors, Piece piece) {
  const Case& c = *recipe.c;
  Precision precision = recipe.precision;
  if (!is_float(c.dtype) || precision.half_arithmetic || precision.half_sums || precision.relaxed ||
      recipe.contract || c.tolerance || c.op->longest_sum(c) <= kLongSum ||
      multiply_adds(c) > kMostTypicalWork)
    return;
  precision.sums = SumModel::typical;
  std::vector<Expected> typical = c.op->evaluate(c, tensors.inputs, Arithmetic(precision), piece);
  for (std::size_t output = 0; output < typical.size(); ++output) {
    Expected& expected = tensors.outputs[output];
    if (is_float(expected.dtype) && typical[output].bound != expected.bound)
      expected.typical_bound = std::move(typical[output].bound);
  }
}

}  // namespace

InputFacts draw_inputs(const Recipe& recipe, Inputs& inputs) {
  const Case& c = *recipe.c;
  Draw draw(recipe.kind, recipe.seed, c.activation, recipe.precision, recipe.ranges);
  draw.add_edges(c.edge_values);
  if (recipe.precision.half_sums) {
    const std::vector<TensorSpec> tensors = c.op->tensors(c);
    const std::span specs = std::span(tensors).first(c.op->input_count());
    draw.thin_out(std::ranges::max_element(specs, {}, &TensorSpec::size) - specs.begin(),
                  c.op->longest_sum(c));
  }
  inputs = c.op->draw(c, draw);
  return {recipe.kind, draw.stayed_exact(), draw.missed_domain()};
}

void compute_outputs(const Recipe& recipe, const InputFacts& facts, TestTensors& tensors, Piece piece) {
  const Case& c = *recipe.c;
  Precision precision = recipe.precision;
  precision.exact_inputs = facts.are_exact && is_float(c.dtype) && !precision.relaxed;
  if (facts.kind == InputKind::sparse) precision.sums = SumModel::sparse;
  tensors.outputs.clear();
  tensors.outputs = c.op->evaluate(c, tensors.inputs, Arithmetic(precision), piece);
  for (Expected& expected : tensors.outputs) {
    if (recipe.contract)
      tensors.contract_is_wider |=
          apply_contract(*recipe.contract, expected, facts.kind == InputKind::subnormal);
    if (c.tolerance) widen(expected, *c.tolerance);
    expected.set_widest_ulps(recipe.contract ? recipe.contract->ulp : 0);
    if (facts.miss_domain) std::ranges::fill(expected.bound, kInfinity);
  }
  if (facts.kind == InputKind::ordinary && !facts.miss_domain) add_typical_bounds(recipe, tensors, piece);
}

}  // namespace fuselab
