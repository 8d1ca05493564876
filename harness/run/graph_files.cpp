#include "harness/run/graph_files.h"

#include <fmt/format.h>

#include <sstream>

#include "harness/model/import/import.h"
#include "harness/spec/case_json.h"
#include "harness/spec/npy.h"

namespace fuselab {
namespace {

std::pair<std::string, std::string> split_assignment(const std::string& text, const char* option,
                                                     const char* form) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos || equals == 0)
    throw InputError(fmt::format("{}: expected {}, not '{}'", option, form, text));
  return {text.substr(0, equals), text.substr(equals + 1)};
}

Shape shape_from_text(const std::string& stated) {
  // With a blank after it, a last size that cannot be read does not pass for the end.
  std::string text = stated + " ";
  std::ranges::replace_if(
      text, [](char character) { return character == 'x' || character == 'X' || character == ','; }, ' ');
  std::istringstream words(text);
  Shape shape(std::istream_iterator<std::int64_t>(words), {});
  if (!words.eof() || shape.empty() || std::ranges::min(shape) < 1 || std::ranges::max(shape) >= 1LL << 31)
    throw InputError("--input-shape: expected sizes such as 1x3x224x224, not '" + stated + "'");
  return shape;
}

ValueId input_named(const Graph& graph, const std::string& name, const char* option) {
  Names names;
  for (const ValueId input : graph.inputs) {
    if (names.emplace_back(graph.values[input].name) == name) return input;
  }
  throw InputError(fmt::format("{}: {}", option, unknown_name("input", name, names)));
}

// A tensor's name may hold slashes and dots, and two names must not share a file.
std::string file_stem(const std::string& name) {
  std::string stem = name.substr(0, 120);
  std::ranges::replace_if(
      stem,
      [](char character) {
        return character == '/' || std::iscntrl(static_cast<unsigned char>(character)) != 0;
      },
      '_');
  return stem == name && !name.ends_with(".expected") ? stem : stem + "_" + hash_text(name).substr(0, 8);
}

// For a config in this folder.
void list_operator(const Operator& op, const Path& folder, Json& config) {
  if (is_builtin(op)) return;
  const Json file = std::filesystem::proximate(op.info().file, folder);
  Json& files = config["operators"];
  if (std::find(files.begin(), files.end(), file) == files.end()) files.push_back(file);
}

Tensor drawn_tensor(const Value& value, std::uint64_t seed) {
  if (value.drawn_from) {
    Random random(hash_number(value.name, seed));
    Reals numbers(element_count(value.shape));
    for (double& number : numbers)
      number = std::floor(random.uniform(value.drawn_from->low, value.drawn_from->high + 1));
    return {value.dtype, numbers};
  }
  // A 64-bit input is kept in s32, whose whole range would overflow where the model does not.
  const bool is_wide = value.type != nullptr && value.type->bits == 64;
  Draw draw(is_wide ? InputKind::small_integers : InputKind::ordinary, hash_number(value.name, seed), {}, {},
            {});
  return draw.tensor(0, {{element_count(value.shape)}, value.dtype},
                     {.quantization = value.quantization.value_or(Quantization{})});
}

}  // namespace

std::pair<std::string, std::string> split_operator_option(const std::string& text) {
  std::error_code ignored;
  if (text.find('=') == std::string::npos || std::filesystem::exists(text, ignored)) return {"", text};
  return split_assignment(text, "--operator", "FILE or TYPE=FILE");
}

bool is_model_file(const std::string& file) {
  const std::string ending = to_lower(Path(file).extension().string());
  std::error_code ignored;
  if (ending != ".json" || !std::filesystem::is_regular_file(file, ignored))
    return ending == ".onnx" || ending == ".tflite";
  const JsonNode root = JsonNode::load(file);
  return root.is_object() && root.find("nodes");
}

LoadedModel load_model(const GraphRequest& request) {
  LoadedModel model;
  ImportOptions options;
  InputShapes& shapes = options.shapes;
  for (const std::string& text : request.operators) {
    const auto [type, file] = split_operator_option(text);
    const Operator* op = model.operators.emplace_back(&load_operator(file));
    options.operators[type.empty() ? op->info().name : type] = op;
  }
  std::map<std::string, std::pair<Path, NpyArray>> given;
  for (const std::string& text : request.inputs) {
    const auto [name, file] = split_assignment(text, "--inputs", "NAME=FILE.npy");
    given[name] = {model.files.emplace_back(file), read_npy(file)};
    shapes[name] = {given[name].second.shape, true};
  }
  for (const std::string& text : request.input_shapes) {
    const auto [name, sizes] = split_assignment(text, "--input-shape", "NAME=1x3x224x224");
    shapes[name] = {shape_from_text(sizes)};
  }
  const Path file = request.files.at(0);
  const std::string ending = to_lower(file.extension().string());
  model.graph = ending == ".json"     ? read_json_graph(JsonNode::load(file), options, model.files)
                : ending == ".tflite" ? read_tflite(file, read_file(file, kLargestModelBytes), options)
                                      : read_onnx(file, options, model.files);
  for (const auto& [name, shape] : shapes) {
    const ValueId input = input_named(model.graph, name, shape.is_hint ? "--inputs" : "--input-shape");
    const Value& value = model.graph.values[input];
    if (!given.contains(name)) continue;
    auto& [path, array] = given.at(name);
    model.stated_inputs[input] =
        std::make_shared<Tensor>(load_npy(path, value.shape, value.dtype, std::move(array)));
  }
  return model;
}

Tensors input_tensors(const LoadedModel& model, const Graph& fused, std::uint64_t seed) {
  Tensors tensors = constants_of(fused);
  ValueIds open = fused.inputs;
  for (const Node& node : fused.nodes) {
    if (!node.is_known()) open.insert(open.end(), node.outputs.begin(), node.outputs.end());
  }
  for (const ValueId id : open)
    tensors[id] = model.stated_inputs.contains(id)
                      ? model.stated_inputs.at(id)
                      : std::make_shared<Tensor>(drawn_tensor(fused.values[id], seed));
  return tensors;
}

void emit_config(const GraphRequest& request, const std::string& name, const Graph& fused, Target& target,
                 Progress& progress) {
  Json cases = Json::array();
  std::set<std::string> seen;
  for (const Node& node : fused.nodes) {
    if (node.c && seen.insert(case_id(*node.c)).second && !target.plan(*node.c).variants.empty())
      cases.push_back(case_json(*node.c));
  }
  if (cases.empty())
    throw InputError(request.files.front() +
                     ": the model has no node that a kernel takes, so there is no config to write");
  const Path file = request.emit_config;
  const Names& manifests = request.kernels;
  // The description tells it from a config that someone has typed, which must not be replaced.
  Json config{{"name", name}, {"description", "Written by fuselab graph --emit-config."}};
  const Path folder = std::filesystem::absolute(file).parent_path();
  for (const Node& node : fused.nodes) {
    if (node.c) list_operator(*node.c->op, folder, config);
  }
  for (const std::string& manifest : manifests)
    config["kernels"].push_back(std::filesystem::proximate(manifest, folder));
  if (!manifests.empty()) config["kernels"].push_back("builtin");
  config["cases"] = cases;
  write_file(file, document_text(config));
  progress.note(fmt::format("{}: {}", counted(std::ssize(cases), "case"), file.string()));
}

Path write_reproduction(const Path& folder, const Variant& variant, const TestVector& test) {
  const ResolvedCase& resolved = test.resolved;
  Json c = case_json(resolved.c);
  for (std::size_t slot = 0; slot < test.tensors().inputs.size(); ++slot) {
    const TensorName& tensor = resolved.name(slot);
    if (tensor.role == Role::derived || test.tensors().inputs[slot].empty()) continue;
    write_file(folder / (tensor.name + ".npy"),
               npy_content(test.tensors().inputs[slot], resolved.tensors[slot].shape));
    c["inputs"][tensor.name] = tensor.name + ".npy";
  }
  c["parameters"] = record_of(variant).parameters;
  Json config{{"kernels", {std::filesystem::proximate(variant.kernel->path, folder)}}, {"cases", {c}}};
  list_operator(*resolved.c.op, folder, config);
  write_file(folder / "config.json", document_text(config));
  return folder / "config.json";
}

void dump_graph(const Path& folder, const Graph& fused, const GraphRun& run, const Names& inputs) {
  const auto write = [&](const Path& file, const Tensors& tensors, ValueId value) {
    std::error_code ignored;
    // An earlier dump may be this run's input.
    if (std::ranges::any_of(inputs, [&](const std::string& input) {
          return std::filesystem::equivalent(input, file, ignored);
        })) {
      if (file.parent_path() == folder / "inputs") return;
      throw InputError(file.string() + ": --dump would write over this input; name another folder");
    }
    if (tensors[value]) write_file(file, npy_content(*tensors[value], fused.values[value].shape));
  };
  std::set<ValueId> made_up;
  for (const Node& node : fused.nodes) {
    if (!node.is_known() || std::ranges::any_of(node.inputs, [&](ValueId value) {
          return value != kAbsent && made_up.contains(value);
        }))
      made_up.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const auto& [name, value] : fused.outputs) {
    if (made_up.contains(value)) continue;
    write(folder / (file_stem(name) + ".npy"), run.actual(), value);
    write(folder / (file_stem(name) + ".expected.npy"), run.truth(), value);
  }
  for (const ValueId value : fused.inputs)
    write(folder / "inputs" / (file_stem(fused.values[value].name) + ".npy"), run.truth(), value);
}

}  // namespace fuselab
