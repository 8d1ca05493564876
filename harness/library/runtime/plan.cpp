#include "harness/library/runtime/plan.h"

#include <sys/prctl.h>

#include <cstdio>

namespace fuselab::library {
namespace {

// PR_SVE_GET_VL and PR_SME_GET_VL, which older headers lack.
double vector_bytes_of(VectorMode mode) {
  return mode == VectorMode::fixed ? 16 : prctl(mode == VectorMode::scalable ? 51 : 64) & 0xffff;
}

void require_scale(const std::string& tensor, float scale) {
  if (!(scale > 0 && std::isfinite(scale)))
    refuse(tensor + " is quantized, and needs a finite scale above 0");
}

}  // namespace

void refuse(const std::string& message) { throw Error(PREFIX_INVALID_ARGUMENT, message); }

std::size_t OperatorNames::index_of(const char* tensor) const {
  const std::string_view wanted = tensor != nullptr ? tensor : "";
  const auto found = std::ranges::find(tensors, wanted, &Tensor::name);
  if (found == tensors.end()) refuse(name + " has no tensor '" + std::string(wanted) + "'");
  return found - tensors.begin();
}

std::size_t OperatorNames::first_output() const {
  return std::ranges::find(tensors, Use::output, &Tensor::use) - tensors.begin();
}

Request::Request(const OperatorNames& names, std::int32_t dtype) : op(&names) {
  if (dtype < 0 || dtype > std::ssize(kDTypes)) refuse("dtype is no type");
  kind.reserve(32);
  extents.reserve(12);
  add(std::max(dtype, 1));
}

void Request::add(double value) {
  if (std::isnan(value)) refuse("a parameter is NaN");
  kind.push_back(value);
}

void Request::add(std::span<const std::int64_t> values, std::span<const std::int64_t> usual) {
  const bool is_stated = usual.empty() || std::ranges::count(values, 0) < std::ssize(values);
  for (const std::int64_t value : is_stated ? values : usual) kind.push_back(static_cast<double>(value));
}

void Request::add_extent(const char* name, std::int64_t extent) {
  if (extent < 1) refuse(name + (" needs an extent of at least 1, not " + std::to_string(extent)));
  extents.push_back(extent);
}

void Request::add_shape(const char* name, std::span<const std::int64_t> shape) {
  while (!shape.empty() && shape.back() == 0) shape = shape.first(shape.size() - 1);
  if (shape.empty() && extents.empty()) refuse(name + std::string(" has no extents"));
  // A right-hand side of the same shape is spelled as none.
  if (std::ranges::equal(shape, extents)) shape = {};
  for (const std::int64_t extent : shape) add_extent(name, extent);
  add(static_cast<double>(shape.size()));
}

void Request::add(const prefix_activation& stated) {
  if (stated.type < 0 || stated.type >= std::ssize(kActivations)) refuse("activation.type is no activation");
  activation.type = static_cast<ActivationType>(stated.type);
  const ActivationTraits& info = traits(activation.type);
  const auto constant = [&](Constant use, float value, float usual) {
    return use == Constant::unused                                       ? 0
           : use == Constant::optional && stated.a == 0 && stated.b == 0 ? usual
                                                                         : value;
  };
  activation.a = constant(info.a, stated.a, info.default_a);
  activation.b = constant(info.b, stated.b, info.default_b);
  for (const float value : {static_cast<float>(stated.type), activation.a, activation.b}) add(value);
}

void Request::add_forms(bool is_in_place, bool is_per_channel, std::initializer_list<prefix_tensor> stated) {
  in_place = is_in_place;
  per_channel = is_per_channel;
  tensors = stated;
  bool is_strided = false;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const prefix_tensor& tensor = tensors[index];
    const auto [name, use] = op->tensors[index];
    if (tensor.scales != nullptr && !(per_channel && std::string_view(name) == "weights"))
      refuse(name + std::string(".scales: only weights can have them, with per_channel"));
    if (tensor.offset == 0 && tensor.gap == 0) continue;
    is_strided = true;
    if (use == Use::constant)
      refuse(name + std::string(" is a constant, and cannot have an offset or a gap"));
    if (std::min(tensor.offset, tensor.gap) < 0 || std::max(tensor.offset, tensor.gap) > 1LL << 40)
      refuse(name + std::string(" needs an offset and a gap from 0 to 2^40"));
  }
  for (const bool form : {in_place, per_channel, is_strided}) add(form ? 1 : 0);
}

Values::Values(const Request& of, const Code& code)
    : request(&of), vector_bytes(vector_bytes_of(code.vector_mode)) {
  bool has_weights = false;
  for (std::size_t index = 0; index < code.dtypes.size(); ++index) {
    if (code.dtypes[index] == 0) continue;
    has_weights |= of.op->tensors[index].use == Use::derived;
    if (!is_quantized(code.dtype(index))) continue;
    const std::string name = of.op->tensors[index].name;
    const std::int32_t zero_point = tensor(index).zero_point;
    if (of.per_channel && name == "weights" && (tensor(index).scales == nullptr || zero_point != 0))
      refuse("per-channel weights need scales, and a zero point of 0");
    require_scale(name, static_cast<float>(scale(index)));
    if (saturate(zero_point, code.dtype(index)) != zero_point)
      refuse(name + ".zero_point is outside the range of its type");
    if (index != of.op->first_output()) continue;
    const Range clamp =
        quantized_clamp(of.activation, {{tensor(index).scale}, zero_point}, code.dtype(index));
    out_min = clamp.low;
    out_max = clamp.high;
  }
  if (!has_weights) return;
  const FixedPoint fixed = fixed_point(0);
  multiplier = fixed.multiplier;
  shift = fixed.shift;
}

FixedPoint Values::fixed_point(std::int64_t channel) const {
  const prefix_tensor& weights = tensor(request->op->index_of("weights"));
  const float factor = requantization_factor(
      tensor(0).scale, weights.scales != nullptr ? weights.scales[channel] : weights.scale,
      tensor(request->op->first_output()).scale);
  if (!(factor > 0 && factor < 0x1p31F))
    refuse("src's scale times the weights' over dst's must lie between 0 and 2^31");
  return FixedPoint(factor);
}

// A float is written in hexadecimal, which is exact and the same in every locale.
void Plan::define(const std::string& name, double value) {
  std::string text;
  if (value == std::floor(value) && std::abs(value) < 0x1p63) {
    text = std::to_string(static_cast<std::int64_t>(value));
  } else if (const auto single = static_cast<float>(value); !std::isfinite(single)) {
    text = std::isnan(single) ? "(0.0f/0.0f)" : single > 0 ? "(1.0f/0.0f)" : "(-1.0f/0.0f)";
  } else {
    int exponent = 0;
    const auto digits = static_cast<unsigned>(std::ldexp(std::abs(std::frexp(single, &exponent)), 24));
    text.resize(32);
    text.resize(std::snprintf(text.data(), text.size(), single < 0 ? "(-0x%xp%df)" : "0x%xp%df", digits,
                              exponent - 24));
  }
  macros += "#undef " + name + "\n#define " + name + " " + text + "\n";
}

}  // namespace fuselab::library
