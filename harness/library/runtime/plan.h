// What the generated code is written in: a layer's parameters, and the launches that a variant makes of them.
#pragma once

#include <span>
#include <stdexcept>

#include "harness/library/runtime/prefix_api.h"
#include "harness/spec/launch.h"
#include "harness/tune/table_lookup.h"
#include "reference/common/quantization.h"

namespace fuselab::library {

namespace table = fuselab_table::detail;

struct Error : std::runtime_error {
  Error(prefix_status code, const std::string& message) : std::runtime_error(message), status(code) {}
  prefix_status status;
};

[[noreturn]] void refuse(const std::string& message);

enum class Use : std::uint8_t { input, constant, derived, output };

struct OperatorNames {
  struct Tensor {
    const char* name;
    Use use;
  };

  std::string name;
  // Outputs come last.
  std::vector<Tensor> tensors;

  std::size_t index_of(const char* tensor) const;
  std::size_t first_output() const;
};

// A layer's parameters, taken apart into what an entry must share with them and what may differ.
struct Request {
  Request(const OperatorNames& names, std::int32_t dtype);

  void add(double value);
  void add_number(double value) { add(value == std::floor(value) ? value : static_cast<float>(value)); }
  // All zeros stand for `usual`.
  void add(std::span<const std::int64_t> values, std::span<const std::int64_t> usual = {});
  void add_extent(const char* name, std::int64_t extent);
  // Up to the first 0.
  void add_shape(const char* name, std::span<const std::int64_t> shape);
  void add(const prefix_activation& stated);
  void add_forms(bool is_in_place, bool is_per_channel, std::initializer_list<prefix_tensor> stated);

  const OperatorNames* op;
  std::vector<double> kind;
  Shape extents;
  Activation activation;
  bool in_place = false;
  bool per_channel = false;
  std::vector<prefix_tensor> tensors;
};

struct Code;

// The values of the names that a variant's formulas leave open. Refuses a bad quantization.
struct Values {
  Values(const Request& of, const Code& code);

  double operator[](std::size_t axis) const { return static_cast<double>(request->extents[axis]); }
  const prefix_tensor& tensor(std::size_t index) const { return request->tensors[index]; }
  double scale(std::size_t index) const {
    return tensor(index).scales ? tensor(index).scales[0] : tensor(index).scale;
  }
  FixedPoint fixed_point(std::int64_t channel) const;

  const Request* request;
  double out_min = 0;
  double out_max = 0;
  double multiplier = 0;
  double shift = 0;
  double vector_bytes = 0;
  double begin = 0;
  double end = 0;
  double element = 0;
};

struct TensorPlan {
  std::vector<double> shape;
  double bytes = 0;
  // Of the places that hold no element.
  double fill = 0;
  // The byte at which Values::element lies.
  double (*place)(const Values&) = nullptr;
};

// Of an OpenCL kernel. Memory is numbered through the tensors, and then the scratch buffers.
struct ArgumentPlan {
  ArgumentKind kind = ArgumentKind::pointer;
  int memory = -1;
  std::string bytes{};
  // The bytes of local memory, or an image's pixels. One without a height is a view of its buffer.
  double width = 0;
  double height = 0;
  std::string_view channel_type{};
  std::size_t channels = 0;
};

template <typename Value>
ArgumentPlan by_value(const Value& value) {
  return {.kind = ArgumentKind::structure, .bytes = {reinterpret_cast<const char*>(&value), sizeof value}};
}

// Of OpenCL. A vector of three takes the room of four.
template <typename Lane, std::size_t kLanes>
struct alignas(sizeof(Lane) * std::bit_ceil(kLanes)) Vector {
  std::array<Lane, kLanes> lanes;
};

struct CallPlan {
  std::vector<std::size_t> memory;
  // For OpenCL.
  const char* entry = nullptr;
  std::vector<ArgumentPlan> arguments{};
  std::vector<double> global{};
  std::vector<double> local{};
  // For a CPU.
  double work = 1;
  double threads = 1;
  void (*call)(const Values&, void* const* memory) = nullptr;
};

struct Plan {
  std::vector<TensorPlan> tensors;
  std::vector<double> scratch;
  // For OpenCL.
  std::string macros;
  std::string_view source;
  const char* options = "";
  std::vector<CallPlan> prepare;
  std::vector<CallPlan> steps;

  void define(const std::string& name, double value);
};

// One variant, for one kind of case.
struct Code {
  const char* parameters;
  // As prefix_tensor::dtype; 0 for an absent tensor.
  std::vector<std::int32_t> dtypes;
  VectorMode vector_mode;
  // Whether the operator is defined for the extents, and whether the variant was checked for them.
  bool (*is_defined)(const Values&);
  bool (*is_valid)(const Values&);
  Plan (*plan)(const Values&);

  DType dtype(std::size_t tensor) const { return static_cast<DType>(dtypes[tensor] - 1); }
};

// An entry of the table.
struct Row : table::Entry {
  const char* case_id;
  Request request;
  const Code* best_code;
  const Code* fallback_code;
  // What the case allowed besides the derived bound.
  double tolerance_abs;
  double tolerance_rel;
};

// The newest come first.
const std::vector<Row>& opencl_rows();
const std::vector<Row>& neon_rows();

}  // namespace fuselab::library
