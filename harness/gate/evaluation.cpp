#include "harness/gate/evaluation.h"

#include <fmt/format.h>

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

// JSON has no infinity and no NaN.
Json number_json(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }

Json fault_json(const Fault& fault) {
  Json object{{"kind", fault.kind}, {"message", fault.message}};
  if (fault.smallest) object["case"] = case_json(*fault.smallest);
  if (!fault.input_kind.empty()) object["input_kind"] = fault.input_kind;
  if (const std::optional<WrongElement>& element = fault.element) {
    object["element"] = {{"tensor", element->tensor},
                         {"coordinates", element->coordinates},
                         {"expected", number_json(element->expected)},
                         {"actual", number_json(element->actual)},
                         {"bound", number_json(element->bound)}};
  }
  if (!fault.inputs.empty()) object["inputs"] = fault.inputs;
  if (!fault.patterns.empty()) object["patterns"] = fault.patterns;
  if (!fault.map.empty()) object["map"] = fault.map;

  return object;
}

Json allowances_json(const Manifest& kernel) {
  Json object = Json::object();
  if (kernel.allowances.half_arithmetic) object["arithmetic"] = "half";
  if (kernel.allowances.relaxed) object["accuracy"] = "relaxed";
  if (const std::optional<Range>& range = kernel.allowances.range)
    object["range"] = {range->low, range->high};
  if (kernel.propagates_nan) object["nan"] = "propagate";
  for (const auto& [tensor, padding] : kernel.padding) {
    Json& entry = object["padding"][kernel.op->info().tensors[tensor].name];
    entry = {{"row_multiple", padding.row_multiple.text()},
             {"read_after_bytes", padding.read_after_bytes.text()}};
    for (const Expression& border : padding.border) entry["border"].push_back(border.text());
    if (padding.fill) entry["fill"] = padding.fill->text();
  }
  return object;
}

Json timing_json(const Case& c, Backend backend, const Timing& timing) {
  const ResolvedCase resolved(c);
  const auto bytes = static_cast<double>(resolved.bytes());
  const double operations = multiply_adds(c) * (c.op->terms(c) > 1 ? 2 : 1);
  const auto median = static_cast<double>(timing.median);
  Json object{{"unit", timing.unit()},
              {"median", timing.median},
              {"samples", timing.samples},
              {"threads", timing.threads}};
  const bool is_opencl = backend == Backend::opencl;
  object["method"] = timing.counted ? "instructions executed under emulation"
                     : is_opencl    ? "OpenCL profiling events"
                                    : "monotonic clock";
  if (!timing.counted) object["cache"] = "cold";
  for (std::size_t kind = 0; kind < kYardsticks.size() && !timing.yardsticks.at(kind).empty(); ++kind)
    object["yardsticks"][kYardsticks.at(kind)] = timing.yardsticks.at(kind);
  const std::string per = timing.counted ? "_per_instruction" : "_per_second";
  object["bytes" + per] = rounded(bytes / median * (timing.counted ? 1 : 1e9));
  object["operations" + per] = rounded(operations / median * (timing.counted ? 1 : 1e9));
  object["share_of_copy_rate"] = rounded(timing.share);
  object["output_elements"] = resolved.first_output().size();
  return object;
}

}  // namespace

Json error_json(const ErrorSummary& error) {
  return {{"max_abs", rounded(error.max_abs)},
          {"max_ulp", rounded(error.max_ulp)},
          {"bound_used", rounded(std::min(error.bound_used, 1e300))}};
}

Json parameters_json(const Variant& variant) {
  Json parameters = Json::object();
  for (std::size_t index = 0; index < variant.values.size(); ++index) {
    const double value = variant.values[index];
    parameters[variant.kernel->parameters[index].name] =
        value_name(value) ? Json(value_text(value)) : Json::parse(value_text(value));
  }
  return parameters;
}

Json result_json(const Evaluation& evaluation, const std::string& device) {
  const auto& [c, variant, assessment, timing, notes] = evaluation;
  const Manifest& kernel = *variant.kernel;
  const std::string of_case = case_id(c);
  Json object{{"id", of_case + "/" + variant_id(variant)},
              {"device", device},
              {"case", case_json(c)},
              {"case_id", of_case},
              {"kernel", kernel.name},
              {"parameters", parameters_json(variant)},
              {"source_hash", kernel.hash},
              {"status", name_of(assessment.status)}};
  if (!is_builtin(kernel)) object["manifest"] = std::filesystem::absolute(kernel.path).lexically_normal();
  if (!kernel.features.empty()) object["features"] = kernel.features;
  if (assessment.fault) object["fault"] = fault_json(*assessment.fault);
  if (const Json allowances = allowances_json(kernel); !allowances.empty()) object["allowances"] = allowances;
  object.update(notes);
  if (assessment.status == Status::skipped) return object;
  object["error"] = error_json(assessment.error);
  Json& checked = object["checked"] = {{"probes", assessment.probes},
                                       {"input_sets", assessment.input_sets},
                                       {"built", assessment.built_alone ? "alone" : "in a batch"}};
  for (const auto& [name, outcome] : assessment.extras) checked[name] = outcome;
  if (assessment.shrunk_to) checked["shrunk_to"] = case_json(*assessment.shrunk_to);
  if (timing && assessment.passing()) object["timing"] = timing_json(c, kernel.backend, *timing);
  if (!assessment.timing_refused.empty()) object["timing_refused"] = assessment.timing_refused;
  return object;
}

Assessment assessment_of(const Result& result) {
  Assessment assessment;
  assessment.status = result.status;
  if (result.status != Status::pass) assessment.fault = Fault{result.fault_kind, result.fault_message};
  assessment.error = result.error;
  assessment.probes = result.probes;
  assessment.input_sets = result.input_sets;
  assessment.built_alone = result.built_alone;
  assessment.timing_refused = result.timing_refused;
  const Json checked = result.json().value("checked", Json::object());
  for (const auto& [name, outcome] : checked.items()) {
    if (outcome.is_string() && name != "built") assessment.extras[name] = outcome;
  }
  return assessment;
}

}  // namespace fuselab
