#include "reference/common/operator.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reference/common/geometry.h"

namespace fuselab {
namespace {

void validate_extents(const std::string& field, const Shape& shape) {
  if (shape.empty() || shape.size() > kMaxRank) {
    throw CaseError(field, fmt::format("a shape has 1 to {} extents, not {}", kMaxRank, shape.size()));
  }
  double elements = 1;
  for (const std::int64_t extent : shape) {
    if (extent < 1) throw CaseError(field, fmt::format("an extent must be at least 1, not {}", extent));
    elements *= static_cast<double>(extent);
  }
  if (elements > kMostElements) {
    throw CaseError(field, fmt::format("{} has {:.0f} elements, which is past the memory limit",
                                       shape_text(shape), elements));
  }
}

void validate_activation(const Case& c, const OperatorInfo& info) {
  if (!info.takes_activation && c.activation.type != ActivationType::identity) {
    throw CaseError("activation", info.name + " takes no activation");
  }
  const Range clamp = c.activation.clamp();
  if (clamp.low <= clamp.high) return;
  if (c.activation.type == ActivationType::brelu) {
    throw CaseError("activation",
                    fmt::format("a = {} is the upper bound of brelu, and cannot be below 0", c.activation.a));
  }
  throw CaseError("activation", fmt::format("b > a ({} > {}): a is the upper bound and b the lower",
                                            c.activation.b, c.activation.a));
}

std::string_view kind_of(DType type) {
  return is_float(type) ? "a float" : is_quantized(type) ? "a quantized" : "a plain integer";
}

}  // namespace

std::string shape_text(const Shape& shape) { return fmt::format("{}", fmt::join(shape, "x")); }

Field flag_field(std::string name) { return {std::move(name), FieldKind::flag, true, {true, false}}; }

Field choice_field(std::string name, const std::vector<std::string>& choices, bool first_is_default) {
  Field field{std::move(name), FieldKind::choice, std::nullopt, {choices.begin(), choices.end()}};
  if (first_is_default) field.default_value = choices.front();
  return field;
}

const Field* Operator::find_field(std::string_view name) const {
  const auto found = std::ranges::find(info_.fields, name, &Field::name);
  return found == info_.fields.end() ? nullptr : &*found;
}

int Operator::tensor_index(std::string_view name) const {
  const auto found = std::ranges::find(info_.tensors, name, &TensorName::name);
  return found == info_.tensors.end() ? -1 : static_cast<int>(found - info_.tensors.begin());
}

std::size_t Operator::input_count() const {
  return std::ranges::find(info_.tensors, Role::output, &TensorName::role) - info_.tensors.begin();
}

std::vector<TensorSpec> Operator::tensors(const Case& c) const {
  std::vector<TensorSpec> specs = usual_tensors(c);
  for (const auto& [name, type] : c.dtypes) specs.at(tensor_index(name)).dtype = type;
  return specs;
}

std::int64_t Operator::channel_of(const Case& c, std::size_t tensor, std::int64_t index) const {
  const TensorSpec spec = tensors(c)[tensor];
  return Image::of(spec.shape, spec.layout).channel_of(index);
}

void Operator::canonicalize(Case& c) const {
  if (std::ranges::find(info_.dtypes, c.dtype) == info_.dtypes.end()) {
    std::vector<std::string_view> names;
    names.reserve(info_.dtypes.size());
    for (const DType type : info_.dtypes) names.push_back(traits(type).name);
    throw CaseError("dtype", fmt::format("{} is not defined for {}; it takes {}", info_.name,
                                         traits(c.dtype).name, fmt::join(names, ", ")));
  }
  if (!info_.is_formula()) validate_extents("shape", c.shape);
  for (const Field& field : info_.fields) {
    if (field.kind == FieldKind::shape && !c.extents(field.name).empty())
      validate_extents(field.name, c.extents(field.name));
  }
  validate_activation(c, info_);
  validate(c);
  validate_dtypes(c);

  const std::vector<TensorSpec> specs = tensors(c);
  for (const TensorSpec& spec : specs) {
    if (spec.present()) validate_extents(info_.is_formula() ? info_.axes.front() : "shape", spec.shape);
  }
  if (c.in_place && !info_.can_be_in_place) throw CaseError("in_place", info_.name + " cannot work in place");
  if (c.in_place && specs.front().size() != specs[input_count()].size()) {
    throw CaseError("in_place",
                    fmt::format("in place, {} must have the output's shape, {}", info_.tensors.front().name,
                                shape_text(specs[input_count()].shape)));
  }
  if (c.in_place && specs.front().dtype != specs[input_count()].dtype) {
    throw CaseError("in_place",
                    fmt::format("in place, {} must have the output's type, {}", info_.tensors.front().name,
                                traits(specs[input_count()].dtype).name));
  }
  validate_quantization(c);
}

void Operator::validate_dtypes(Case& c) const {
  if (c.dtypes.empty()) return;
  const std::vector<TensorSpec> specs = usual_tensors(c);
  std::erase_if(c.dtypes,
                [&](const auto& entry) { return entry.second == specs.at(tensor_index(entry.first)).dtype; });
  for (const auto& [name, type] : c.dtypes) {
    const std::string_view kind = kind_of(specs[tensor_index(name)].dtype);
    if (kind_of(type) == kind || (info_.is_formula() && !is_quantized(type))) continue;
    throw CaseError("dtypes." + name, fmt::format("with the dtype {}, {} needs {} type, which {} is not",
                                                  traits(c.dtype).name, name, kind, traits(type).name));
  }
}

void Operator::validate_quantization(Case& c) const {
  // A case may list float and quantized types together; the floats have no use for these.
  if (!is_quantized(c.dtype)) {
    c.quantization.clear();
    c.per_channel = false;
    return;
  }
  const std::vector<TensorSpec> specs = tensors(c);
  for (auto entry = c.quantization.begin(); entry != c.quantization.end();) {
    const auto& [name, quantization] = *entry;
    const TensorSpec& spec = specs.at(tensor_index(name));
    const std::string field = "quantization." + name;
    if (!is_quantized(spec.dtype) && spec.present()) {
      throw CaseError(field,
                      fmt::format("{} is {}, and has no scale of its own", name, traits(spec.dtype).name));
    }
    if (spec.present() && saturate(quantization.zero_point, spec.dtype) != quantization.zero_point) {
      throw CaseError(field, fmt::format("the zero point {} is outside the range of {}",
                                         quantization.zero_point, traits(spec.dtype).name));
    }
    if (quantization.scales.size() > 1 && !(info_.has_quantized_weights && name == "weights")) {
      throw CaseError(field, "only weights can have a scale for each channel");
    }
    entry = spec.present() ? std::next(entry) : c.quantization.erase(entry);
  }
}

double multiply_adds(const Case& c) {
  return static_cast<double>(c.op->tensors(c)[c.op->input_count()].size()) *
         static_cast<double>(c.op->terms(c));
}

Shape axis_values(const std::vector<Axis>& axes, std::int64_t Axis::* member) {
  Shape values(axes.size());
  std::ranges::transform(axes, values.begin(), member);
  return values;
}

std::optional<Case> resized(Case c, const Shape& extents, std::string* refusal) {
  try {
    c.op->resize(c, extents);
    c.op->canonicalize(c);
  } catch (const CaseError& error) {
    if (refusal != nullptr) *refusal = error.what();
    return std::nullopt;
  }
  return c;
}

}  // namespace fuselab
