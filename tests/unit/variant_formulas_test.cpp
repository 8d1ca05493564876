#include "harness/spec/variant_formulas.h"

#include <gmock/gmock.h>

#include "harness/spec/layouts.h"
#include "helpers.h"

namespace fuselab {
namespace {

double value_at(const ShapeFormula& formula, const Shape& extents, double element = 0) {
  return formula.term.evaluate([&](const Symbol& symbol) {
    return symbol.kind == Symbol::Kind::index ? element : static_cast<double>(extents.at(symbol.index));
  });
}

Shape values_at(const Formulas& formulas, const Shape& extents) {
  Shape values;
  for (const ShapeFormula& formula : formulas)
    values.push_back(static_cast<std::int64_t>(value_at(formula, extents)));
  return values;
}

// Nothing where the operator refuses them.
std::optional<ResolvedCase> with_extents(Case c, const Shape& extents) {
  const Shape further(extents.begin() + std::ssize(c.shape), extents.end());
  c.shape.assign(extents.begin(), extents.begin() + std::ssize(c.shape));
  if (!further.empty() && c.fields.contains("out_channels")) c.fields.at("out_channels") = further.front();
  if (!further.empty() && c.fields.contains("rhs_shape")) c.fields.at("rhs_shape") = further;
  try {
    c.op->canonicalize(c);
    return ResolvedCase(c);
  } catch (const CaseError&) {
    return std::nullopt;
  }
}

void expect_names_agree(const VariantFormulas& formulas, const Binding& binding, const Shape& extents) {
  const Scope scope(*binding.kernel().op);
  for (const std::string& name : scope.names()) {
    const Symbol symbol = scope.find(name).value();
    if (!symbol.depends_on_extents() && symbol.kind != Symbol::Kind::broadcast) continue;
    const ShapeFormula formula = formulas(symbol);
    ASSERT_EQ(value_at(formula, extents), binding.value_of(symbol)) << name;
    ASSERT_TRUE(formula.range.holds(binding.value_of(symbol))) << name;
  }
}

void expect_memory_agrees(const VariantFormulas& formulas, const Binding& binding, const Shape& extents) {
  for (std::size_t tensor = 0; tensor < binding.resolved().tensors.size(); ++tensor) {
    const TensorSpec& spec = binding.resolved().tensors[tensor];
    ASSERT_EQ(values_at(formulas.of_case().shapes[tensor], extents), spec.shape);
    if (!spec.present()) continue;
    const Buffer buffer = laid_out(binding, tensor);
    ASSERT_EQ(value_at(formulas.memory(tensor).bytes, extents), buffer.bytes);
    Shape places;
    if (!buffer.layout.empty())
      for_each_place(buffer.layout, [&](std::int64_t place) { places.push_back(place * buffer.strides[0]); });
    const ShapeFormula place = formulas.place(tensor);
    for (const std::int64_t element :
         {std::int64_t{0}, spec.size() / 3, spec.size() * 5 / 7, spec.size() - 1}) {
      const Shape at = coordinates_of(element, spec.shape);
      ASSERT_EQ(value_at(place, extents, element),
                places.empty() ? std::inner_product(at.rbegin(), at.rend(), buffer.strides.begin(),
                                                    buffer.elements.offset)
                               : places[element]);
    }
  }
}

TEST(VariantFormulas, GiveWhatTheOperatorAndTheBindingGiveAtOtherExtents) {
  const std::string window =
      R"("shape": [1, 9, 12, 6], "kernel_size": [3, 4], "stride": [2, 3], "dilation": [2, 1])";
  const std::string padded =
      R"j("padding": {"src": {"row_multiple": 4, "border": [1, "src.dim0 % 3"], "read_after_bytes": 16}})j";
  const std::string blocked =
      R"j("layouts": {"src": "nc4hw4", "dst": {"size": "2 * dst.size", "index": "2 * (i0 * dst.size / dst.dim0 + i1 + dst.dim1 * (i2 + dst.dim2 * i3))"}})j";
  const std::vector<std::pair<std::string, std::string>> examples{
      {R"("op": "activation", "shape": [2, 3, 4, 5, 6], "strided": true, "in_place": true)", padded},
      {R"("op": "activation", "shape": [3, 4, 5])", R"("layouts": {"src": "nc8hw8"})"},
      {R"("op": "elementwise", "function": "add", "shape": [2, 1, 3], "rhs_shape": [4, 3])", ""},
      {R"("op": "elementwise", "function": "add", "shape": [2, 3], "rhs_shape": [3], "in_place": true)", ""},
      {R"("op": "elementwise", "function": "add", "shape": [2, 3], "strided": true)", ""},
      {R"("op": "batch_norm", "shape": [1, 2, 3, 4], "layout": "nchw")", blocked},
      {R"("op": "fold_batch_norm", "shape": [8, 3, 3, 4])", ""},
      {R"("op": "fold_batch_norm", "shape": [8, 3, 3], "into": "depthwise", "layout": "nchw")", ""},
      {R"("op": "depthwise", "padding": "same", "depth_multiplier": 2, )" + window, padded},
      {R"("op": "depthwise", "padding": [1, 0, 2, 1], "layout": "nchw", )" + window, ""},
      {R"("op": "conv", "out_channels": 4, "groups": 2, "has_residual": true, "has_slopes": true, )" + window,
       blocked},
      {R"("op": "conv", "out_channels": 4, "padding": "same", "layout": "nchw", "dtype": "qasymm8", )" +
           window,
       ""},
      {R"("op": "fully_connected", "shape": [2, 3, 4, 5], "out_channels": 7)",
       R"("layouts": {"src": "nc4hw4"})"},
      {R"("op": "winograd_output", "shape": [1, 9, 9, 4], "tile": "4x1_3x1")", ""},
      {R"("op": "yolo", "shape": [1, 2, 2, 6], "classes": 1)", ""},
      {R"("op": "add_mul_add", "shape": [4, 5], "has_sum": true)", ""},
      {R"("op": "max_pool", "n": 1, "h": 5, "w": 6, "c": 4, "stride_h": 2)", ""},
      {R"("op": "matmul_q4", "m": 5, "n": 4, "blocks": 3)", ""}};
  Random random(5);
  for (const auto& [json, members] : examples) {
    const CaseFormulas own(parse_case("{" + json + "}"));
    const Manifest kernel =
        parse_manifest(own.resolved.c.op->info().name, members.empty() ? R"("tiles": [])" : members);
    const Variant variant{&kernel, {}};
    const VariantFormulas formulas(variant, own, false);
    EXPECT_THAT(own.same_form.terms(), testing::IsEmpty()) << json;
    int compared = 0;
    for (int round = 0; round < 400 && compared < 12; ++round) {
      Shape extents = own.extents;
      for (std::int64_t& extent : extents) extent = random.one_in(4) ? 1 : random.whole(1, 12);
      SCOPED_TRACE(json + " at " + shape_text(extents));
      const std::optional<ResolvedCase> other = with_extents(own.resolved.c, extents);
      const auto holds = [&](const auto& term) { return value_at(term.second, extents) != 0; };
      ASSERT_EQ(std::ranges::all_of(own.defined.terms(), holds), other.has_value());
      if (!other) continue;
      ++compared;
      expect_names_agree(formulas, Binding(variant, *other), extents);
      expect_memory_agrees(formulas, Binding(variant, *other), extents);
    }
    EXPECT_EQ(compared, 12) << json;
  }
}

}  // namespace
}  // namespace fuselab
