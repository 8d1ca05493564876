#pragma once

#include "harness/spec/allowances.h"
#include "harness/spec/call_spec.h"
#include "harness/spec/case_fields.h"
#include "harness/spec/operators.h"
#include "harness/spec/source.h"

namespace fuselab {

struct CpuTarget;

// Values are numbers, or names as name_value gives them.
struct Parameter {
  std::string name;
  std::vector<double> values;
};

// An empty list is a claim to handle every value.
struct Supports {
  std::vector<DType> dtypes;
  // By the tensor's position. One that is left out is claimed only with its usual type.
  std::map<std::size_t, std::vector<DType>> tensor_dtypes;
  std::vector<ActivationPattern> activations;
  std::vector<Shape> shapes;
  // By the axis's position. They are among the manifest's requirements too, which the probes know how to
  // meet.
  std::map<std::size_t, Shape> axes;
  std::map<std::string, std::vector<FieldValue>> fields;
  // broadcast, strided, in_place and per_channel, which are off unless stated.
  std::map<std::string, std::vector<bool>> forms;
};

struct Padding {
  Expression row_multiple{1};
  // Elements on both sides of each dimension, fastest first.
  std::vector<Expression> border;
  Expression read_after_bytes{0};
  std::optional<Expression> fill;
};

struct Define {
  std::string name;
  Expression condition{1};
  std::variant<Expression, std::string> value;
};

// The values that a kernel's parameters have by default on devices with a feature.
struct DeviceDefault {
  std::string feature;
  // By the parameter's position.
  std::map<std::size_t, Expression> values;
};

// A kernel: its source, what it claims to handle, and how it is built and launched.
struct Manifest {
  Path path;
  // The files that it extends, directly or not.
  std::vector<Path> bases;
  std::string name;
  const Operator* op = nullptr;
  Backend backend = Backend::opencl;
  Source source;
  // Of the manifest and the source with its includes.
  std::string hash;
  Supports supports;
  std::vector<Parameter> parameters;
  std::vector<Expression> requirements;
  std::vector<Expression> tiles;
  Names features;
  // Those that `arch` names; none for OpenCL.
  std::vector<const CpuTarget*> targets;
  VectorMode vector_mode = VectorMode::fixed;
  // The type of device, such as gpu or local_memory, outside which other kernels come first.
  std::optional<std::string> made_for;
  // Where this does not hold for a case, other kernels come first too.
  std::optional<Expression> default_if;
  std::vector<DeviceDefault> defaults;
  std::vector<Define> defines;
  Names options;
  std::vector<Path> include_folders;
  std::vector<std::pair<std::string, Expression>> buffers;
  std::vector<CallSpec> prepare;
  std::vector<CallSpec> steps;
  Allowances allowances;
  // By the tensor's position.
  std::map<std::size_t, Padding> padding;
  std::map<std::size_t, LayoutSpec> layouts;
  bool propagates_nan = false;
  // It promises equal bits on every launch.
  bool deterministic = false;
};

Manifest read_manifest(const JsonNode& file, const Operators& own = {});
std::vector<double> read_parameter_values(const JsonNode& node);

Path builtin_kernels_folder();
bool is_builtin(const Manifest& kernel);
// The most specific come first, so that the first to take a case is its default.
std::vector<std::shared_ptr<const Manifest>> load_builtin_manifests(const Operator& op);

}  // namespace fuselab
