#include "harness/results/results_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "harness/results/case_json.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

// JSON has no infinity and no NaN.
Json number_json(double value) { return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value)); }

// Six digits are more than a measured rate has.
double rounded(double value) { return std::strtod(fmt::format("{:.6g}", value).c_str(), nullptr); }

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
  if (!fault.reproduce.empty()) object["reproduce"] = fault.reproduce;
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

Json timing_json(const Result& result, const Timing& timing) {
  const auto bytes = static_cast<double>(Problem(*result.c).bytes());
  const double operations = multiply_adds(*result.c) * (result.c->op->terms(*result.c) > 1 ? 2 : 1);
  const auto median = static_cast<double>(timing.median);
  Json object{{"unit", timing.counted ? "instructions" : "ns"},
              {"median", timing.median},
              {"samples", timing.samples},
              {"threads", timing.threads}};
  const bool is_opencl = result.variant.kernel->backend == Backend::opencl;
  object["method"] = timing.counted ? "instructions executed under emulation"
                     : is_opencl    ? "OpenCL profiling events"
                                    : "monotonic clock";
  if (!timing.counted) object["cache"] = "cold";
  const std::string per = timing.counted ? "_per_instruction" : "_per_second";
  object["bytes" + per] = rounded(bytes / median * (timing.counted ? 1 : 1e9));
  object["operations" + per] = rounded(operations / median * (timing.counted ? 1 : 1e9));
  object["share_of_copy_rate"] = rounded(timing.share);
  return object;
}

Json result_json(const Result& result) {
  const Manifest& kernel = *result.variant.kernel;
  const Assessment& assessment = result.assessment;
  Json parameters = Json::object();
  for (std::size_t index = 0; index < kernel.parameters.size(); ++index) {
    const double value = result.variant.values[index];
    parameters[kernel.parameters[index].name] =
        value_name(value) ? Json(value_text(value)) : Json::parse(value_text(value));
  }
  Json object{{"id", result.id},
              {"device", result.device},
              {"case", case_json(*result.c)},
              {"case_id", case_id(*result.c)},
              {"kernel", kernel.name},
              {"parameters", parameters},
              {"source_hash", kernel.hash},
              {"status", name_of(assessment.status)}};
  if (assessment.fault) object["fault"] = fault_json(*assessment.fault);
  if (assessment.fault && !assessment.fault->reproduce.empty())
    object["reproduce"] = assessment.fault->reproduce;
  if (result.known_failure) object["known_failure"] = *result.known_failure;
  if (const Json allowances = allowances_json(kernel); !allowances.empty()) object["allowances"] = allowances;
  if (assessment.status == Status::skipped) return object;

  const ErrorSummary& error = assessment.error;
  object["error"] = {{"max_abs", rounded(error.max_abs)},
                     {"max_ulp", rounded(error.max_ulp)},
                     {"bound_used", rounded(std::min(error.bound_used, 1e300))}};
  Json& checked = object["checked"] = {{"probes", assessment.probes},
                                       {"input_sets", assessment.trials},
                                       {"built", assessment.built_alone ? "alone" : "in a batch"}};
  for (const auto& [name, outcome] : assessment.extras) checked[name] = outcome;
  if (assessment.shrunk_to) checked["shrunk_to"] = case_json(*assessment.shrunk_to);
  if (result.timing) object["timing"] = timing_json(result, *result.timing);
  if (!result.timing_refused.empty()) object["timing_refused"] = result.timing_refused;
  return object;
}

Json device_json(const DeviceRecord& record) {
  const Device& device = record.device;
  Json object{{"id", device.id},
              {"key", device.key},
              {"backend", name_of(device.backend)},
              {"name", device.info.name},
              {"driver", device.info.driver},
              {"emulated", device.emulated()},
              {"compiler", record.compiler},
              {"features", device.info.features}};
  if (record.copy_rate > 0) {
    object["copy_rate"] = {{"unit", device.emulated() ? "bytes/instruction" : "bytes/s"},
                           {"value", rounded(record.copy_rate * (device.emulated() ? 1 : 1e9))},
                           {"buffer_bytes", record.copy_bytes}};
  }
  return object;
}

}  // namespace

ResultsFile::ResultsFile(Path path) : path_(std::move(path)) {
  std::error_code ignored;
  if (fs::is_directory(path_, ignored) || !path_.has_filename())
    throw InputError(path_.string() + ": is a folder; -o takes the name of a file");
  if (fs::is_other(path_, ignored)) return;
  // A journal that is already there is all that a killed run has left.
  journal_path_ = path_.string() + ".journal";
  for (int serial = 2; fs::exists(journal_path_, ignored); ++serial)
    journal_path_ = fmt::format("{}.journal-{}", path_.string(), serial);
  write_file(journal_path_, "", false);
  journal_.open(journal_path_);
}

void ResultsFile::append(const Result& result) {
  if (journal_.is_open()) journal_ << json_text(result_json(result)) << '\n' << std::flush;
}

void ResultsFile::save(const RunRecord& run) const {
  Json about{{"command", run.command},   {"started", run.started},          {"seed", run.seed},
             {"complete", run.complete}, {"seconds", rounded(run.seconds)}, {"fuselab", FUSELAB_VERSION},
             {"configs", run.configs}};
  if (!run.commit.empty()) about["commit"] = run.commit;
  if (!run.problems.empty()) about["problems"] = run.problems;
  Json document{{"format", kResultsFormat},
                {"version", kResultsVersion},
                {"run", about},
                {"devices", Json::array()},
                {"results", Json::array()}};
  for (const DeviceRecord& device : run.devices) document["devices"].push_back(device_json(device));
  for (const Result& result : run.results) document["results"].push_back(result_json(result));
  write_file(path_, document_text(document));
}

void ResultsFile::finish(const RunRecord& run) {
  save(run);
  std::error_code ignored;
  if (journal_.is_open()) fs::remove(journal_path_, ignored);
}

Path new_results_path(const std::string& name, const std::string& started) {
  std::string stem = name.substr(0, 80) + "-" + started;
  std::erase(stem, ':');
  std::ranges::replace_if(
      stem, [](char character) { return !is_identifier_character(character) && character != '-'; }, '_');
  std::error_code ignored;
  fs::create_directory("results", ignored);
  for (int serial = 1;; ++serial) {
    Path path = Path("results") / (serial == 1 ? stem + ".json" : fmt::format("{}-{}.json", stem, serial));
    const int file = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (file >= 0 && close(file) == 0) return path;
    if (errno != EEXIST)
      throw InputError(fmt::format("{}: cannot write it: {}; name another file with -o", path.string(),
                                   std::generic_category().message(errno)));
  }
}

}  // namespace fuselab
