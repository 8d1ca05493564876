#pragma once

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <variant>

#include "reference/common/quantization.h"

namespace fuselab {

class Operator;

using FieldValue = std::variant<bool, std::int64_t, double, std::string, Shape>;

struct Tolerance {
  double abs = 0;
  double rel = 0;

  bool operator==(const Tolerance&) const = default;
};

// Where a strided tensor lies in its buffer, in elements.
struct Spacing {
  std::int64_t offset = 0;
  std::int64_t gap = 0;

  bool operator==(const Spacing&) const = default;
};

struct InputFile {
  std::string path;
  std::string content_hash;

  bool operator==(const InputFile&) const = default;
};

// One point of a config's product.
struct Case {
  const Operator* op = nullptr;
  DType dtype = DType::f32;
  // The tensors whose type is not the one that follows from `dtype`.
  std::map<std::string, DType, std::less<>> dtypes;
  Shape shape;
  Activation activation;
  // The operator's own fields. Each has a value, default or stated.
  std::map<std::string, FieldValue, std::less<>> fields;
  bool in_place = false;
  bool strided = false;
  // With `strided`: the tensors that are, and how. Empty stands for all of them, in the usual way.
  std::map<std::string, Spacing> spacing;
  bool per_channel = false;
  std::map<std::string, Quantization, std::less<>> quantization;
  std::optional<Range> range;
  std::optional<Tolerance> tolerance;
  std::map<std::string, InputFile> inputs;
  // Only in a probe: the kernel's own constants, at and beside which inputs of the kind `edges` lie too.
  std::vector<double> edge_values;

  DType dtype_of(std::string_view tensor, DType usual) const {
    const auto found = dtypes.find(tensor);
    return found == dtypes.end() ? usual : found->second;
  }
  DType dtype_of(std::string_view tensor) const { return dtype_of(tensor, dtype); }

  template <typename Value>
  const Value& get(std::string_view name) const {
    const auto found = fields.find(name);
    if (found == fields.end()) throw std::logic_error("the operator has no field " + std::string(name));
    return std::get<Value>(found->second);
  }
  bool flag(std::string_view name) const { return get<bool>(name); }
  std::int64_t count(std::string_view name) const { return get<std::int64_t>(name); }
  const std::string& choice(std::string_view name) const { return get<std::string>(name); }
  const Shape& extents(std::string_view name) const { return get<Shape>(name); }

  bool operator==(const Case&) const = default;
};

// A case that the operator does not define; `field` names the key that causes it.
class CaseError : public std::runtime_error {
 public:
  CaseError(std::string field, const std::string& cause)
      : std::runtime_error(cause), field_(std::move(field)) {}
  const std::string& field() const { return field_; }

 private:
  std::string field_;
};

std::string shape_text(const Shape& shape);

}  // namespace fuselab
