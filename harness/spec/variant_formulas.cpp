#include "harness/spec/variant_formulas.h"

#include "harness/spec/layouts.h"

namespace fuselab {
namespace {

// No stride or offset in bytes is larger.
constexpr double kLargestStride = 16 * kMostElements;

}  // namespace

ShapeFormula VariantFormulas::formula(const Expression& expression, bool with_padding) const {
  return ShapeFormula::of(expression.tree(),
                          [&](const Symbol& symbol) { return formula(symbol, with_padding); });
}

ShapeFormula VariantFormulas::formula(const Symbol& symbol, bool with_padding) const {
  using enum Symbol::Kind;
  const OperatorInfo& info = c_.resolved.c.op->info();
  switch (symbol.kind) {
    case field:
    case operator_symbol: {
      const auto found =
          c_.named.find(symbol.kind == field ? info.fields[symbol.index].name : info.symbols[symbol.index]);
      return found != c_.named.end() ? found->second : binding_.value_of(symbol);
    }
    case broadcast:
      return c_.broadcast;
    case vector_bytes:
      return is_open_ ? ShapeFormula(symbol, {16, 256}) : binding_.value_of(symbol);
    case begin:
    case end:
      return {symbol, {0, 0x1p53}};
    case size:
      return this->size(symbol.index);
    case n:
      return image(symbol.index).n.whole_within({1, kMostElements});
    case h:
      return image(symbol.index).h.whole_within({1, kMostElements});
    case w:
      return image(symbol.index).w;
    case c:
      return image(symbol.index).c;
    case dim:
      return extent_from_last(c_.shapes[symbol.index], symbol.dimension);
    case stride:
      return lay_out(symbol.index, with_padding).strides[symbol.dimension];
    case offset:
      return lay_out(symbol.index, with_padding).offset;
    default:
      return symbol.depends_on_quantization() && is_quantized(c_.resolved.c.dtype)
                 ? quantization(symbol)
                 : binding_.value_of(symbol);
  }
}

ShapeFormula VariantFormulas::quantization(const Symbol& symbol) const {
  using enum Symbol::Kind;
  const ResolvedCase& resolved = c_.resolved;
  if (symbol.kind == multiplier || symbol.kind == shift) {
    if (resolved.c.per_channel) return kNaN;
    return {symbol, symbol.kind == shift ? Range{-128, 149} : Range{0, 0x1p31 - 1}};
  }
  const bool is_clamp = symbol.kind == out_min || symbol.kind == out_max;
  const TensorSpec& spec = is_clamp ? resolved.first_output() : resolved.tensors[symbol.index];
  if (!is_clamp && (!spec.present() || !is_quantized(spec.dtype))) return binding_.value_of(symbol);
  if (symbol.kind == scale) return {symbol, {0x1p-149, 0x1p128}, false};
  return {symbol, {traits(spec.dtype).lowest, traits(spec.dtype).highest}};
}

double VariantFormulas::own_spacing(const Symbol& symbol) const {
  const Buffer& buffer = binding_.buffer(symbol.index);
  const std::int64_t element = traits(buffer.dtype).bytes;
  return symbol.dimension == 0 ? buffer.padded.offset / element
                               : buffer.strides[1] / element - buffer.padded.extents[0];
}

double VariantFormulas::own_value(const ShapeFormula& formula) const {
  if (!is_open_ && formula.term.mentions(&Symbol::depends_on_quantization)) return kNaN;
  return formula.term.evaluate([&](const Symbol& symbol) {
    if (symbol.kind == Symbol::Kind::variable) return static_cast<double>(c_.extents[symbol.index]);
    return symbol.kind == Symbol::Kind::offset ? own_spacing(symbol) : binding_.value_of(symbol);
  });
}

ShapeFormula VariantFormulas::size(std::size_t tensor) const {
  return c_.shapes[tensor].empty() ? 0 : product_of(c_.shapes[tensor]).whole_within({1, kMostElements});
}

VariantFormulas::Memory VariantFormulas::lay_out(std::size_t tensor, bool with_padding) const {
  const Case& c = c_.resolved.c;
  const std::size_t first_output = c.op->input_count();
  if (c.in_place && tensor == first_output) tensor = 0;
  const auto stated = [&](const Expression& value) {
    return formula(value, false).whole_within({0, kLargestPadding});
  };
  Formulas border(kMaxRank, 0);
  ShapeFormula row = extent_from_last(c_.shapes[tensor], 0);
  ShapeFormula read_after = 0;
  for (const auto& [padded, padding] : binding_.kernel().padding) {
    if (!with_padding || (padded != tensor && !(c.in_place && tensor == 0 && padded == first_output)))
      continue;
    row = ShapeFormula("ceil_div", {row, stated(padding.row_multiple)}) * stated(padding.row_multiple);
    for (std::size_t dimension = 0; dimension < padding.border.size(); ++dimension)
      border[dimension] = {"max", {border[dimension], stated(padding.border[dimension])}};
    read_after = {"max", {read_after, stated(padding.read_after_bytes)}};
  }
  const auto spacing = [&](std::size_t dimension) -> ShapeFormula {
    const Role role = c_.resolved.name(tensor).role;
    if (!c.strided || (role != Role::input && role != Role::output)) return 0;
    const Symbol symbol{Symbol::Kind::offset, tensor, dimension};
    return is_open_ ? ShapeFormula(symbol, {0, kMostElements}) : own_spacing(symbol);
  };
  const auto element = static_cast<double>(traits(c_.resolved.tensors[tensor].dtype).bytes);
  Memory memory{spacing(0) * element};
  ShapeFormula stride = element;
  for (std::size_t dimension = 0; dimension < kMaxRank; ++dimension) {
    memory.strides.push_back(stride.whole_within({1, kLargestStride}));
    memory.offset = memory.offset + border[dimension] * memory.strides.back();
    const ShapeFormula extent =
        dimension == 0 ? row + spacing(1) : extent_from_last(c_.shapes[tensor], dimension);
    stride = memory.strides.back() * (extent + 2 * border[dimension]);
  }
  memory.offset = memory.offset.whole_within({0, kLargestStride});
  memory.bytes = stride + (spacing(0) - spacing(1)) * element + read_after;
  return memory;
}

VariantFormulas::Memory VariantFormulas::memory(std::size_t tensor) const {
  Memory memory = lay_out(tensor, true);
  const auto found = binding_.kernel().layouts.find(tensor);
  if (found == binding_.kernel().layouts.end()) return memory;
  const auto lanes = static_cast<double>(found->second.lanes);
  const ImageFormulas of = image(tensor);
  const ShapeFormula places = lanes > 0 ? of.n * ShapeFormula("ceil_div", {of.c, lanes}) * of.h * of.w * lanes
                                        : formula(found->second.size, true);
  memory.bytes = memory.bytes + (places - size(tensor)) * memory.strides[0];
  return memory;
}

ShapeFormula VariantFormulas::place(std::size_t tensor) const {
  const ShapeFormula element({Symbol::Kind::index}, {0, kMostElements});
  const std::span shape(c_.shapes[tensor]);
  const auto coordinate = [&](std::size_t dimension) -> ShapeFormula {
    if (dimension >= shape.size()) return 0;
    return floor_div(element, product_of(shape.last(dimension))) % shape[shape.size() - 1 - dimension];
  };
  const Memory memory = lay_out(tensor, true);
  const auto found = binding_.kernel().layouts.find(tensor);
  if (found == binding_.kernel().layouts.end()) {
    if (!c_.resolved.c.strided && binding_.kernel().padding.empty()) return element * memory.strides[0];
    ShapeFormula byte = memory.offset;
    for (std::size_t dimension = 0; dimension < shape.size(); ++dimension)
      byte = byte + coordinate(dimension) * memory.strides[dimension];
    return byte;
  }
  if (const auto lanes = static_cast<double>(found->second.lanes); lanes > 0) {
    const ImageFormulas of = image(tensor);
    const ShapeFormula pixels = of.h * of.w;
    const bool is_planar = c_.resolved.tensors[tensor].layout == Layout::nchw;
    const ShapeFormula channel = (is_planar ? floor_div(element, pixels) : element) % of.c;
    const ShapeFormula pixel = (is_planar ? element : floor_div(element, of.c)) % pixels;
    const ShapeFormula block = floor_div(element, pixels * of.c) * ShapeFormula("ceil_div", {of.c, lanes}) +
                               floor_div(channel, lanes);
    return ((block * pixels + pixel) * lanes + channel % lanes) * memory.strides[0];
  }
  const std::size_t first = with_coordinates(Scope(Names{})).find("i0").value().index;
  return memory.strides[0] * ShapeFormula::of(found->second.index.tree(), [&](const Symbol& symbol) {
           const bool is_coordinate = symbol.kind == Symbol::Kind::parameter && symbol.index >= first;
           return is_coordinate ? coordinate(symbol.index - first) : formula(symbol, true);
         });
}

}  // namespace fuselab
