#include "harness/spec/binding.h"

#include <fmt/format.h>

#include <charconv>

#include "reference/common/geometry.h"
#include "reference/common/weighted.h"

namespace fuselab {
namespace {

using Kind = Symbol::Kind;

template <typename Values, typename Value>
bool lists(const Values& values, const Value& value) {
  return values.empty() || std::find(values.begin(), values.end(), value) != values.end();
}

// The usual spacing keeps rows aligned as a framework would, and differs from tensor to tensor.
Spacing spacing_of(const ResolvedCase& resolved, std::size_t tensor) {
  const TensorName& name = resolved.name(tensor);
  if (!resolved.c.strided || (name.role != Role::input && name.role != Role::output)) return {};
  if (!resolved.c.spacing.empty()) {
    const auto found = resolved.c.spacing.find(name.name);
    return found == resolved.c.spacing.end() ? Spacing{} : found->second;
  }
  const std::vector<TensorName>& all = resolved.c.op->info().tensors;
  const auto index = static_cast<std::int64_t>(tensor);
  const std::int64_t position =
      name.opt_in ? index + 1
                  : std::ranges::count(all.begin(), all.begin() + index, false, &TensorName::opt_in);
  return {64 * (1 + position), 16 * (1 + position % 5)};
}

// The shortest decimal that gives this float, so that `a == 0.1` holds for a case that states 0.1.
double as_written(float constant) {
  const std::string digits = fmt::format("{}", constant);
  double value = constant;
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

bool claims_type(const Supports& supports, const ResolvedCase& resolved, std::size_t tensor) {
  const TensorSpec& spec = resolved.tensors[tensor];
  const auto listed = supports.tensor_dtypes.find(tensor);
  if (listed != supports.tensor_dtypes.end() && lists(listed->second, spec.dtype)) return true;
  return !resolved.c.dtypes.contains(resolved.name(tensor).name) &&
         (listed == supports.tensor_dtypes.end() || !spec.present());
}

}  // namespace

std::optional<std::string> unsupported_field(const Manifest& kernel, const ResolvedCase& resolved) {
  const Supports& supports = kernel.supports;
  const Case& c = resolved.c;
  if (kernel.op != c.op) return "op";
  if (!lists(supports.dtypes, c.dtype)) return "dtype";
  for (std::size_t tensor = 0; tensor < resolved.tensors.size(); ++tensor) {
    if (!claims_type(supports, resolved, tensor)) return "dtypes";
  }
  if (!lists(supports.shapes, c.shape)) return "shape";
  const auto matches = [&](const ActivationPattern& pattern) { return pattern.matches(c.activation); };
  if (!supports.activations.empty() && std::ranges::none_of(supports.activations, matches))
    return "activation";
  for (const auto& [name, values] : supports.fields) {
    if (!lists(values, c.fields.at(name))) return name;
  }
  const std::array<std::pair<const char*, bool>, 4> forms{{{"broadcast", resolved.broadcast},
                                                           {"strided", c.strided},
                                                           {"in_place", c.in_place},
                                                           {"per_channel", c.per_channel}}};
  for (const auto& [name, used] : forms) {
    if (!lists(supports.forms.at(name), used)) return name;
  }
  return std::nullopt;
}

double Binding::evaluate(const Expression& expression) const {
  return expression.evaluate([this](const Symbol& symbol) { return value_of(symbol); });
}

std::int64_t Binding::whole(const Expression& expression, double least, double most) const {
  const double value = evaluate(expression);
  const bool is_whole = std::isfinite(value) && value == std::floor(value);
  if (is_whole && value >= least && value <= most) return static_cast<std::int64_t>(value);
  throw ManifestError(fmt::format("{}: '{}' is {} for {}, but must be {}", expression.place(),
                                  expression.text(), value_text(value), result_id(resolved_.c, variant_),
                                  is_whole ? fmt::format("from {} to {}", least, most) : "a whole number"),
                      is_whole && value > most);
}

std::map<std::size_t, double> Binding::values_of(const DeviceDefault& stated) const {
  std::map<std::size_t, double> values;
  for (const auto& [parameter, expression] : stated.values) {
    values[parameter] = evaluate(expression);
    if (!std::isfinite(values[parameter]))
      throw ManifestError(fmt::format("{}: {} is not finite for {}", expression.place(), expression.text(),
                                      case_id(resolved_.c)),
                          false);
  }
  return values;
}

const Expression* Binding::broken_requirement(bool quantization_is_open) const {
  for (const Expression& requirement : kernel().requirements) {
    if (quantization_is_open && is_quantized(resolved_.c.dtype) &&
        requirement.mentions(&Symbol::depends_on_quantization))
      continue;
    if (const double value = evaluate(requirement); value == 0 || std::isnan(value)) return &requirement;
  }
  return nullptr;
}

double Binding::value_of(const Symbol& symbol) const {
  const Case& c = resolved_.c;
  switch (symbol.kind) {
    case Kind::constant:
      return symbol.value;
    case Kind::parameter:
      return variant_.values[symbol.index];
    case Kind::field:
      return field_number(c.fields.at(c.op->info().fields[symbol.index].name));
    case Kind::operator_symbol:
      return resolved_.symbols[symbol.index];
    case Kind::a:
      return as_written(c.activation.a);
    case Kind::b:
      return as_written(c.activation.b);
    case Kind::dtype:
      return name_number(traits(c.dtype).name);
    case Kind::tensor_dtype:
      return name_number(traits(resolved_.tensors[symbol.index].dtype).name);
    case Kind::activation:
      return name_number(traits(c.activation.type).name);
    case Kind::vector_bytes:
      return variant_.cpu.vector_bytes;
    case Kind::broadcast:
      return static_cast<double>(resolved_.broadcast);
    case Kind::strided:
      return static_cast<double>(c.strided);
    case Kind::in_place:
      return static_cast<double>(c.in_place);
    case Kind::per_channel:
      return static_cast<double>(c.per_channel);
    case Kind::begin:
      return static_cast<double>(share_[0]);
    case Kind::end:
      return static_cast<double>(share_[1]);
    default:
      return symbol.depends_on_quantization() ? quantization_value(symbol) : tensor_value(symbol);
  }
}

double Binding::quantization_value(const Symbol& symbol) const {
  const Case& c = resolved_.c;
  const auto of = [&](std::size_t tensor) -> const Quantization& {
    static const Quantization plain;
    const auto found = c.quantization.find(resolved_.name(tensor).name);
    return found == c.quantization.end() ? plain : found->second;
  };
  if (symbol.kind == Kind::scale) return of(symbol.index).scale();
  if (symbol.kind == Kind::zero_point) return of(symbol.index).zero_point;
  if (symbol.kind == Kind::out_min || symbol.kind == Kind::out_max) {
    const Range clamp = is_float(c.dtype) ? c.activation.clamp()
                                          : quantized_clamp(c.activation, of(c.op->input_count()),
                                                            resolved_.first_output().dtype);
    return symbol.kind == Kind::out_min ? clamp.low : clamp.high;
  }
  if (!is_quantized(c.dtype) || c.per_channel) return kNaN;
  const FixedPoint fixed(requantization_factor(c, 0));
  return symbol.kind == Kind::multiplier ? fixed.multiplier : fixed.shift;
}

double Binding::tensor_value(const Symbol& symbol) const {
  const TensorSpec& spec = resolved_.tensors[symbol.index];
  const auto value = [&]() -> std::int64_t {
    switch (symbol.kind) {
      case Kind::size:
        return spec.size();
      case Kind::rank:
        return std::ssize(spec.shape);
      case Kind::dim:
        return extent_from_last(spec.shape, symbol.dimension);
      case Kind::stride:
        return buffer(symbol.index).strides[symbol.dimension];
      case Kind::offset:
        return buffer(symbol.index).elements.offset;
      default: {
        const Image image = Image::of(spec.shape, spec.layout);
        return symbol.kind == Kind::n   ? image.n
               : symbol.kind == Kind::h ? image.h
               : symbol.kind == Kind::w ? image.w
                                        : image.c;
      }
    }
  };
  return static_cast<double>(value());
}

const Buffer& Binding::buffer(std::size_t tensor) const {
  if (resolved_.c.in_place && tensor == resolved_.c.op->input_count()) tensor = 0;
  if (const auto found = buffers_.find(tensor); found != buffers_.end()) return found->second;
  // The padding's own expressions see the strides without it.
  Binding unpadded(variant_, resolved_);
  unpadded.ignores_padding_ = true;
  return buffers_[tensor] = unpadded.lay_out(tensor, !ignores_padding_);
}

Buffer Binding::lay_out(std::size_t tensor, bool with_padding) const {
  const TensorSpec& spec = resolved_.tensors[tensor];
  const std::size_t first_output = resolved_.c.op->input_count();
  const bool shared = resolved_.c.in_place && tensor == 0;
  Buffer buffer;
  buffer.name = resolved_.name(shared ? first_output : tensor).name;
  buffer.dtype = spec.dtype;
  if (tensor < first_output) buffer.input = static_cast<std::int32_t>(tensor);
  if (tensor >= first_output || shared)
    buffer.output = shared ? 0 : static_cast<std::int32_t>(tensor - first_output);
  for (std::size_t dimension = 0; dimension < kMaxRank; ++dimension)
    buffer.elements.extents.push_back(extent_from_last(spec.shape, dimension));

  // In place, one buffer has the padding of both its tensors.
  Shape border(kMaxRank);
  std::int64_t row = buffer.elements.extents[0];
  std::int64_t read_after = 0;
  for (const auto& [padded, padding] : kernel().padding) {
    if (!with_padding || (padded != tensor && !(shared && padded == first_output))) continue;
    row = round_up(row, whole(padding.row_multiple, 1, kLargestPadding));
    for (std::size_t dimension = 0; dimension < padding.border.size(); ++dimension) {
      border[dimension] = std::max(border[dimension], whole(padding.border[dimension], 0, kLargestPadding));
    }
    read_after = std::max(read_after, whole(padding.read_after_bytes, 0, kLargestPadding));
    if (!padding.fill) continue;
    buffer.has_fill = true;
    buffer.fill = is_float(spec.dtype) ? evaluate(*padding.fill)
                                       : static_cast<double>(whole(*padding.fill, traits(spec.dtype).lowest,
                                                                   traits(spec.dtype).highest));
  }

  const Spacing spacing = spacing_of(resolved_, tensor);
  const std::int64_t element = traits(spec.dtype).bytes;
  buffer.elements.offset = buffer.padded.offset = spacing.offset * element;
  std::int64_t stride = element;
  for (std::size_t dimension = 0; dimension < kMaxRank; ++dimension) {
    const std::int64_t extent =
        (dimension == 0 ? row : buffer.elements.extents[dimension]) + 2 * border[dimension];
    buffer.padded.extents.push_back(extent);
    buffer.strides.push_back(stride);
    buffer.elements.offset += border[dimension] * stride;
    stride *= extent + (dimension == 0 ? spacing.gap : 0);
  }
  // Gaps lie between rows: there is none after the last.
  buffer.bytes = buffer.padded.offset + stride - spacing.gap * element + read_after;
  return buffer;
}

}  // namespace fuselab
