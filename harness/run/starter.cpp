#include <nlohmann/json.hpp>

#include "harness/run/commands.h"
#include "harness/spec/case_json.h"
#include "harness/spec/formula/formula_operator.h"
#include "harness/spec/formula/plain_code.h"
#include "harness/spec/manifest.h"
#include "harness/spec/operators.h"
#include "reference/registry.h"

namespace fuselab {
namespace {

// Names and texts.
using StarterFiles = std::map<std::string, std::string>;

// One function of a kernel, and the step that launches it.
void add_step(const Definition& definition, std::size_t array, const PlainCode& code, Backend backend,
              std::string& source, Json& manifest) {
  const Statement& statement = definition.statement_of(array);
  const std::string name = buffer_name(definition, statement.output.value_or(array));
  const bool is_opencl = backend == Backend::opencl;
  Names extents;
  for (const Loop& loop : statement.loops) {
    const std::string extent = manifest_expression(loop.extent, definition.info);
    extents.push_back(loop.extent.operation == nullptr ? extent : "(" + extent + ")");
  }
  const std::string count = statement.output ? name + ".size" : extents.empty() ? "1" : join(extents, " * ");
  if (!statement.output) manifest["buffers"][name] = fmt::format("{} * {}", code.is_whole() ? 8 : 4, count);

  Json step{{"entry", "compute_" + name}};
  if (statement.output && !definition.tensors[*statement.output].condition.tree().is_constant())
    step["if"] = count + " > 0";
  Names declarations;
  for (const PlainCode::Argument& argument : code.arguments()) {
    declarations.push_back(argument.declaration);
    step["args"].push_back(argument.type.empty() ? Json(argument.value)
                                                 : Json{{argument.type, argument.value}});
  }
  if (is_opencl) {
    step["args"].push_back({{"long", count}});
    step.update({{"global", {count}}, {"local", {"local_x"}}});
  } else {
    for (const char* share : {"begin", "end"}) step["args"].push_back({{"long", share}});
    step.update({{"work", count}, {"threads", "threads"}});
  }
  manifest["steps"].push_back(step);

  // The text has been parsed, so it cannot end in a backslash.
  std::string comment = statement.text;
  std::ranges::replace_if(
      comment, [](char character) { return character == '\n' || character == '\r'; }, ' ');
  source += fmt::format("\n// {}{}\n", statement.name == "reduction" ? "A part of " : "", comment);
  source += fmt::format(fmt::runtime(is_opencl ? "kernel void compute_{}({}, long end) {{\n"
                                                 "  const long element = get_global_id(0);\n"
                                                 "  if (element >= end) return;\n"
                                                 "  {}\n}}\n"
                                               : "extern \"C\" void compute_{}({}, long begin, long end) {{\n"
                                                 "  for (long element = begin; element < end; ++element) {{\n"
                                                 "    {}\n  }}\n}}\n"),
                        name, join(declarations, ", "), join(code.lines(), is_opencl ? "\n  " : "\n    "));
}

Case starter_case(const Operator& op) {
  Case c = default_case(op);
  c.dtype = op.info().dtypes.front();
  c.shape.assign(op.info().axes.size(), 1);
  std::string refusal;
  if (std::optional<Case> sized = resized(c, axis_values(op.axes(c), &Axis::vector_and_tail), &refusal))
    return *sized;
  throw InputError(
      fmt::format("{}: no case with the fields' first values was found: {}", op.info().file, refusal));
}

// A kernel with one step for each statement. `operator_file` is how the config names a user's operator.
StarterFiles generated_starter(const Operator& op, Backend backend, const std::string& operator_file) {
  const Definition& definition = *definition_of(op);
  const Case c = starter_case(op);
  const bool is_opencl = backend == Backend::opencl;
  const std::string name = "my_" + op.info().name;
  const std::string source_file = name + (is_opencl ? ".cl" : ".cpp");
  Json manifest{{"name", name + (is_opencl ? "_cl" : "_neon")},
                {"op", op.info().name},
                {"backend", name_of(backend)},
                {"source", source_file},
                {"supports", {{"dtype", {traits(c.dtype).name}}}},
                {"parameters", is_opencl ? Json{{"local_x", {64, 256}}} : Json{{"threads", {1, 2}}}}};
  std::string source;
  std::vector<DType> types;
  for (const TensorSpec& tensor : op.tensors(c)) types.push_back(tensor.dtype);
  std::vector<bool> wholes(types.size());
  for (const Statement& statement : definition.statements) {
    if (statement.in_form) break;
    const PlainCode code(definition, wholes.size(), types, wholes, backend);
    add_step(definition, wholes.size(), code, backend, source, manifest);
    wholes.push_back(code.is_whole());
  }
  source = fmt::format("// A plain {}, with one function for each statement of its formula.\n{}{}",
                       op.info().name, PlainCode::preamble(definition, backend, source), source);
  Json config{{"name", name}};
  if (!operator_file.empty()) config["operators"] = {operator_file};
  config.update({{"kernels", {name + ".json"}}, {"cases", Json::array({case_json(c)})}});
  return {{source_file, source},
          {name + ".json", document_text(manifest)},
          {"config.json", document_text(config)}};
}

StarterFiles starter_files(const StarterRequest& request, Backend backend) {
  if (!request.new_op.empty()) {
    if (!is_identifier(request.new_op) || to_lower(request.new_op) == "config")
      throw InputError(
          "--new-op: a name has only letters, digits and underscores, starts with no digit, and is not "
          "config");
    const std::string file = to_lower(request.new_op) + ".json";
    std::string text = read_file(program_folder() / "operators/starter/operator.json");
    text.replace(text.find("NAME"), 4, to_lower(request.new_op));
    StarterFiles files =
        generated_starter(*make_formula_operator(JsonNode::parse(text, file)), backend, file);
    files[file] = text;
    return files;
  }
  if (request.op.empty())
    throw InputError("init needs --op with an operator or its file, or --new-op with a name");
  if (!is_identifier(request.op)) {
    const Path relative = std::filesystem::proximate(std::filesystem::absolute(request.op),
                                                     std::filesystem::absolute(request.folder));
    return generated_starter(load_operator(request.op), backend, relative);
  }
  const Names names = builtin_operator_names();
  const Operator& op = *find_builtin_operator(names[position_among(names, request.op, "--op", "operator")]);
  if (definition_of(op) != nullptr) return generated_starter(op, backend, "");
  StarterFiles files;
  for (const auto& entry : std::filesystem::directory_iterator(builtin_kernels_folder() / op.info().name /
                                                               "starter" / name_of(backend)))
    files[entry.path().filename()] = read_file(entry.path());
  return files;
}

}  // namespace

void write_starter(const StarterRequest& request, Progress& progress) {
  const Path folder = request.folder;
  const StarterFiles files = starter_files(
      request,
      static_cast<Backend>(position_among({"opencl", "neon"}, request.backend, "--backend", "back end")));
  for (const auto& [name, text] : files) {
    if (std::error_code ignored;
        std::filesystem::exists(std::filesystem::symlink_status(folder / name, ignored)))
      throw InputError((folder / name).string() + ": is already there, and init writes over nothing");
  }
  for (const auto& [name, text] : files) {
    write_file(folder / name, text);
    progress.note("Wrote " + (folder / name).string());
  }
  progress.note("Check it with: fuselab check " + shell_quote((folder / "config.json").string()));
}

}  // namespace fuselab
