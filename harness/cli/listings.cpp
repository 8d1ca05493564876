#include "harness/cli/listings.h"

#include <fmt/format.h>

#include "harness/cli/console.h"
#include "harness/device/processor_list.h"
#include "harness/spec/config.h"
#include "harness/spec/ids.h"

namespace fuselab {
namespace {

template <typename Values, typename Describe>
std::string listed(const Values& values, const Describe& describe, std::string_view separator = " ") {
  Names names;
  for (const auto& value : values) names.emplace_back(describe(value));
  return join(names, separator);
}

std::string_view dtype_name(DType type) { return traits(type).name; }

std::string describe_field(const Field& field) {
  constexpr std::array<const char*, 8> kKinds{"true or false",
                                              "a count",
                                              "a number",
                                              "",
                                              "[height, width]",
                                              "a shape",
                                              "same, valid or [top, bottom, left, right]",
                                              "a number"};
  const auto text = [&](const FieldValue& value) { return field_text(field, value); };
  const std::string values = field.kind == FieldKind::choice
                                 ? listed(field.values, text)
                                 : kKinds.at(static_cast<std::size_t>(field.kind));
  if (!field.default_value) return values + " (required)";
  return field.kind == FieldKind::shape ? values
                                        : fmt::format("{} (default {})", values, text(*field.default_value));
}

void print_operator(const Operator& op) {
  const OperatorInfo& info = op.info();
  const auto tensors = [&](bool outputs) {
    Names names;
    for (const TensorName& tensor : info.tensors) {
      if (tensor.role != Role::derived && (tensor.role == Role::output) == outputs)
        names.push_back(tensor.name);
    }
    return join(names, " ");
  };
  print_line(fmt::format("  {}: {}", info.name, info.summary));
  std::vector<Names> rows{{"tensors", tensors(false) + " -> " + tensors(true)},
                          {"dtype", listed(info.dtypes, dtype_name)}};
  if (info.is_formula()) rows.push_back({"axes", join(info.axes, " ")});
  for (const Field& field : info.fields) rows.push_back({field.name, describe_field(field)});
  print_table(rows, "    ");
}

void print_kernel(const Manifest& kernel) {
  const Supports& supports = kernel.supports;
  print_line(fmt::format("  {} ({}, {})", kernel.name, kernel.op->info().name, name_of(kernel.backend)));
  std::vector<Names> rows{
      {"dtype", listed(supports.dtypes.empty() ? kernel.op->info().dtypes : supports.dtypes, dtype_name)}};
  const auto add = [&](const std::string& name, const std::string& values) {
    if (!values.empty()) rows.push_back({name, values});
  };
  for (const auto& [tensor, types] : supports.tensor_dtypes)
    add(kernel.op->info().tensors[tensor].name + ".dtype", listed(types, dtype_name));
  add("activation", listed(supports.activations,
                           [](const ActivationPattern& pattern) { return traits(pattern.type).name; }));
  for (const auto& [name, values] : supports.fields) {
    add(name, listed(values, [field = kernel.op->find_field(name)](const FieldValue& value) {
          return field_text(*field, value);
        }));
  }
  Names forms;
  for (const auto& [name, values] : supports.forms) {
    if (std::ranges::count(values, true) > 0) forms.push_back(name);
  }
  add("also", join(forms, " "));
  add("arch", listed(kernel.targets, [](const CpuTarget* target) { return target->arch; }));
  add("features", join(kernel.features, " "));
  add("made for", kernel.made_for.value_or(""));
  add("default if", kernel.default_if ? kernel.default_if->text() : "");
  add("parameters", listed(kernel.parameters, [](const Parameter& parameter) {
        return parameter.name + "=" + listed(parameter.values, value_text, ",");
      }));
  for (const DeviceDefault& stated : kernel.defaults) {
    add("default", stated.feature + ": " + listed(stated.values, [&](const auto& entry) {
                     return kernel.parameters[entry.first].name + "=" + entry.second.text();
                   }));
  }
  print_table(rows, "    ");
}

// Such as "opencl neon", with a plus where a further kernel needs a feature.
std::string support_cell(const Operator& op, const Kernels& kernels, DType type) {
  if (std::ranges::count(op.info().dtypes, type) == 0) return "-";
  std::map<Backend, std::set<bool>> needs_feature;
  for (const auto& kernel : kernels) {
    const std::vector<DType>& types = kernel->supports.dtypes;
    if (types.empty() || std::ranges::count(types, type) > 0)
      needs_feature[kernel->backend].insert(!kernel->features.empty());
  }
  const auto describe = [](const auto& entry) {
    return fmt::format("{}{}", name_of(entry.first),
                       !entry.second.contains(false) ? "*"
                       : entry.second.contains(true) ? "+"
                                                     : "");
  };
  return needs_feature.empty() ? "none" : listed(needs_feature, describe);
}

// Of an OpenCL device's dozens of extensions, those that concern these kernels' arithmetic.
Names notable_features(const Device& device) {
  Names features = device.info.features;
  const auto is_plumbing = [](const std::string& name) {
    return name.find("fp16") == std::string::npos && name.find("dot") == std::string::npos &&
           name.find("fp64") == std::string::npos && name.find("subgroups") == std::string::npos &&
           !contains({"local_memory", "integrated_gpu", "rounds_to_zero", "half_rounds_to_zero", "no_int64"},
                     name);
  };
  if (device.target == nullptr) std::erase_if(features, is_plumbing);
  return features.empty() ? Names{"-"} : features;
}

}  // namespace

void print_devices(const std::vector<std::vector<Device>>& lists) {
  const Names types{"GPU", "accelerator", "CPU", "simulator"};
  std::vector<Names> rows{{"id", "default for", "type", "emulated", "name", "driver", "features"}};
  for (const std::vector<Device>& devices : lists) {
    for (const Device& device : devices) {
      const bool is_default = &device == devices.data();
      const bool needs_cpus = device.id == "neon" && !is_default;
      rows.push_back(
          {device.id + (needs_cpus ? " --cpus " + processor_list_text(device.info.processors) : ""),
           std::string(is_default ? name_of(device.backend) : "-"),
           types[static_cast<std::size_t>(device.info.type)], device.emulated() ? "yes" : "no",
           device.info.name, device.info.driver, join(notable_features(device), " ")});
    }
  }
  print_table(rows);
}

void print_catalogue() {
  print_line("Operators");
  for (const Operator* op : builtin_operators()) print_operator(*op);

  print_line("\nActivations");
  std::vector<Names> rows;
  for (const ActivationTraits& activation : kActivations) {
    const char* constants = activation.a == Constant::required ? "constants must be stated"
                            : activation.a == Constant::unused ? ""
                                                               : "constants default to 1";
    rows.push_back({std::string(activation.name), std::string(activation.formula), constants});
  }
  print_table(rows, "  ");

  print_line(
      "\nKernels (a field that is not shown can have any value; a parameter's first value is its default)");
  std::vector<Names> matrix{{"operator"}};
  for (const DTypeTraits& type : kDTypes) matrix.front().emplace_back(type.name);
  for (const Operator* op : builtin_operators()) {
    const Kernels kernels = load_builtin_manifests(*op);
    for (const auto& kernel : kernels) print_kernel(*kernel);
    Names& row = matrix.emplace_back(Names{op->info().name});
    for (std::size_t type = 0; type < kDTypes.size(); ++type)
      row.push_back(support_cell(*op, kernels, static_cast<DType>(type)));
  }
  print_line(
      "\nSupport matrix (+ has further kernels for a device feature; * needs a feature; - not defined)");
  print_table(matrix, "  ");
}

}  // namespace fuselab
