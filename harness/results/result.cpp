#include "harness/results/result.h"

#include <regex>

#include "harness/spec/manifest.h"

namespace fuselab {
namespace {

Json allowances_json(const Manifest& kernel) {
  Json object = fuselab::allowances_json(kernel.allowances, *kernel.op);
  if (kernel.propagates_nan) object["nan"] = "propagate";
  for (const auto& [tensor, padding] : kernel.padding) {
    Json& entry = object["padding"][kernel.op->info().tensors[tensor].name];
    entry = {{"row_multiple", padding.row_multiple.text()},
             {"read_after_bytes", padding.read_after_bytes.text()}};
    for (const Expression& border : padding.border) entry["border"].push_back(border.text());
    if (padding.fill) entry["fill"] = padding.fill->text();
  }
  for (const auto& [tensor, layout] : kernel.layouts) {
    Json& entry = object["layouts"][kernel.op->info().tensors[tensor].name];
    entry = layout.lanes > 0 ? Json{{"name", fmt::format("nc{0}hw{0}", layout.lanes)}}
                             : Json{{"size", layout.size.text()}, {"index", layout.index.text()}};
    if (layout.fill) entry["fill"] = layout.fill->text();
  }
  return object;
}

std::string with_sorted_parameters(const std::string& variant_id) {
  const std::size_t first = variant_id.find('/') + 1;
  Names parameters = split(std::string_view(variant_id).substr(first), ',');
  std::ranges::sort(parameters);
  return variant_id.substr(0, first) + join(parameters, ",");
}

}  // namespace

std::string VariantRecord::parameters_text() const {
  Names parts;
  for (const auto& [name, value] : parameters.items())
    parts.push_back(name + "=" +
                    (value.is_number() ? fmt::format("{}", value.get<double>()) : plain_text(value)));
  return join(parts, ",");
}

std::string VariantRecord::key() const { return with_sorted_parameters(kernel + "/" + parameters_text()); }

VariantRecord record_of(const Variant& variant) {
  const Manifest& kernel = *variant.kernel;
  VariantRecord record{
      .kernel = kernel.name, .features = kernel.features, .allowances = allowances_json(kernel)};
  for (std::size_t index = 0; index < variant.values.size(); ++index) {
    const std::string text = value_text(variant.values[index]);
    record.parameters[kernel.parameters[index].name] = is_identifier(text) ? Json(text) : Json::parse(text);
  }
  // Finding the real folder takes a dozen system calls, and a kernel's results come together.
  thread_local std::pair<std::uint64_t, Path> last;
  if (std::exchange(last.first, kernel.source.serial) != kernel.source.serial)
    last.second = is_builtin(kernel) ? Path() : folder_of(kernel.path) / kernel.path.filename();
  record.manifest = last.second;
  if (!is_builtin(*kernel.op)) record.operator_file = kernel.op->info().file;
  return record;
}

std::string result_key(const std::string& case_id, const std::string& variant_id) {
  return case_id + "/" + with_sorted_parameters(variant_id);
}

std::string Result::key() const {
  // In a graph, the node's name follows the parameters.
  const std::string own = variant_id();
  const std::size_t end = node.empty() ? own.size() : std::min(own.size(), own.rfind("@" + node));
  return result_key(case_id, own.substr(0, end)) + own.substr(end);
}

void Result::validate() {
  if (case_id.empty()) case_id = id.substr(0, id.rfind("/" + variant.kernel));
  if (!passing() && !fault) throw std::invalid_argument("the key 'fault' is missing");
  if (!passing()) timing.reset();
  if (timing && timing->samples.empty()) timing->samples = {timing->median};
  is_winner = is_winner && timing;
}

Names Fault::lines() const {
  Names lines = split_lines(message);
  if (smallest) lines.push_back(fmt::format("case: {}, with {}", json_text(smallest->json()), input_kind));
  if (!inputs.empty()) lines.push_back("inputs: " + inputs);
  lines.insert(lines.end(), map.begin(), map.end());
  if (!reproduce.empty()) lines.push_back("reproduce: " + reproduce);
  return lines;
}

std::string Result::fault_signature() const {
  const Fault& cause = fault.value();
  Names parts{device,
              variant.kernel,
              c.op(),
              c.dtype(),
              plain_text(c.json().value("function", Json())),
              name_of(status),
              name_of(cause.kind),
              known_failure.value_or("")};
  // "The last 3" for one vector size is "the last 7" for another, and a compiler's files are new each time.
  static const std::regex amounts(R"(\[[\d,]*\]|-?\d[\d.]*(e[-+]\d+)?|\b(element|byte)s?\b|\s)");
  static const std::regex temporary_files(R"(\S*(/tmp|/pocl|fuselab-)\S*)");
  const bool is_build = status == Status::build_error;
  for (const std::string& line : split_lines(cause.message))
    parts.push_back(std::regex_replace(line.substr(0, 400), is_build ? temporary_files : amounts, ""));
  if (status != Status::fail) return join(parts, "\n");
  // An activation that does more than clamp has a formula of its own to get wrong.
  const Json activation = c.json().value("activation", Json());
  const std::string name = plain_text(activation.is_object() ? activation.value("type", Json()) : activation);
  const auto* found = std::ranges::find(kActivations, name, &ActivationTraits::name);
  const bool only_clamps =
      found != kActivations.end() &&
      Activation{static_cast<ActivationType>(found - kActivations.begin())}.only_clamps();
  return join(parts, "\n") + cause.input_kind + (only_clamps ? "" : name);
}

}  // namespace fuselab
