#pragma once

#include <tuple>

#include "harness/spec/manifest.h"

namespace fuselab {

// The CPU that a variant is launched on. Until there is a device, it has pointers of 8 bytes.
struct CpuSetting {
  const CpuTarget* target = nullptr;
  // The `vl` of expressions.
  std::int32_t vector_bytes = 16;
};

// A kernel with a value for each of its parameters.
struct Variant {
  const Manifest* kernel = nullptr;
  std::vector<double> values;
  CpuSetting cpu{};

  // It is the same variant on every CPU.
  bool operator==(const Variant& other) const { return kernel == other.kernel && values == other.values; }
  auto operator<=>(const Variant& other) const {
    return std::tie(kernel, values) <=> std::tie(other.kernel, other.values);
  }
};

std::string activation_text(const Activation& activation);
std::string field_text(const Field& field, const FieldValue& value);

// Such as elementwise/add/f32/1x56x56x24/brelu(6). Stored results and tables rely on these staying
// as they are.
std::string case_id(const Case& c);
// Empty if the text is no case's id.
Shape shape_in_id(const std::string& case_id);
// Such as my_add/vec_size=4,local_x=64.
std::string variant_id(const Variant& variant);

inline std::string result_id(const Case& c, const Variant& variant) {
  return case_id(c) + "/" + variant_id(variant);
}

}  // namespace fuselab
