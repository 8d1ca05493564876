#include "harness/results/result.h"

#include <fmt/format.h>

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

constexpr std::int64_t kLargestCount = 1LL << 53;

std::int64_t read_cost(const JsonNode& node, double least) {
  const double cost = std::round(node.number());
  if (cost < least || cost > kLargestCount)
    node.fail(fmt::format("{} cannot be a time or a count", node.number()));
  return static_cast<std::int64_t>(cost);
}

std::int64_t count_or(const JsonNode& object, std::string_view key, std::int64_t absent) {
  const std::optional<JsonNode> node = object.find(key);
  return node ? node->whole(absent, kLargestCount) : absent;
}

Names texts_of(const JsonNode& object, std::string_view key) {
  Names texts;
  for (const JsonNode& element : object.elements_of(key)) texts.push_back(element.text());
  return texts;
}

// The activation's name, unless it only clamps: a wrong formula is a fault of its own.
std::string formula_name(const JsonNode& c) {
  const std::optional<JsonNode> node = c.find("activation");
  std::string name = !node ? "" : node->is_object() ? node->at("type").text() : node->text();
  const auto* found = std::ranges::find(kActivations, name, &ActivationTraits::name);
  const Activation activation{static_cast<ActivationType>(found - kActivations.begin())};
  return found != kActivations.end() && activation.only_clamps() ? "" : name;
}

std::string how_it_fails(const Result& result, const JsonNode& fault, const JsonNode& c) {
  if (result.status == Status::build_error) {
    const auto error = std::ranges::find_if(
        result.fault_lines, [](const std::string& line) { return line.find("error") != std::string::npos; });
    const bool in_message =
        error - result.fault_lines.begin() < std::ssize(split_lines(result.fault_message));
    return in_message ? *error : result.fault_message;
  }
  // "The last 3" for one vector size is "the last 7" for another.
  std::string how = join(texts_of(fault, "patterns"), ";");
  std::erase_if(how, [](char character) { return std::isalpha(static_cast<unsigned char>(character)) == 0; });
  if (const std::size_t at = how.find("element"); at != std::string::npos) how.erase(at, 7);
  return how + formula_name(c);
}

void read_fault(const JsonNode& node, const JsonNode& fault, Result& result) {
  result.fault_kind = fault.text_or("kind");
  // A compiler's log is the one text that may hold any character.
  const JsonNode message = fault.at("message");
  result.fault_message = message.is_string() ? message.json().get<std::string>() : message.text();
  Names& lines = result.fault_lines = split_lines(result.fault_message);
  if (const std::optional<JsonNode> smallest = fault.find("case"))
    lines.push_back(
        fmt::format("case: {}, with {}", json_text(smallest->json()), fault.text_or("input_kind")));
  if (fault.find("inputs")) lines.push_back("inputs: " + fault.at("inputs").text());
  std::ranges::move(texts_of(fault, "map"), std::back_inserter(lines));
  if (const std::string command = fault.text_or("reproduce", node.text_or("reproduce")); !command.empty())
    lines.push_back("reproduce: " + command);
  result.fault_signature =
      join({result.device, result.op, result.kernel, name_of(result.status), result.fault_kind,
            result.known_failure.value_or(""), how_it_fails(result, fault, node.at("case"))},
           "\n");
}

void read_checks(const JsonNode& checked, Result& result) {
  result.probes = count_or(checked, "probes", 0);
  result.input_sets = count_or(checked, "input_sets", 0);
  result.built_alone = checked.text_or("built", "alone") == "alone";
  for (const auto& [name, outcome] : checked.json().items()) {
    if (outcome.is_string() && outcome.get_ref<const std::string&>().starts_with("left out"))
      result.left_out.push_back(name + " " + split_lines(outcome.get<std::string>()).at(0));
  }
}

}  // namespace

std::string cost_text(double cost, bool counted) {
  if (counted) return fmt::format("{:.0f}", cost);
  return cost < 1e6 ? fmt::format("{:.1f} us", cost / 1e3) : fmt::format("{:.2f} ms", cost / 1e6);
}

Timing read_timing(const JsonNode& node) {
  Timing timing;
  timing.counted = node.at("unit").one_of({"ns", "instructions"}, "unit") == 1;
  timing.median = read_cost(node.at("median"), 1);
  for (const JsonNode& sample : node.elements_of("samples")) timing.samples.push_back(read_cost(sample, 0));
  if (timing.samples.empty()) timing.samples = {timing.median};
  const std::optional<JsonNode> yardsticks = node.find("yardsticks");
  for (std::size_t kind = 0; kind < kYardsticks.size() && yardsticks; ++kind) {
    for (const JsonNode& time : yardsticks->elements_of(kYardsticks.at(kind)))
      timing.yardsticks.at(kind).push_back(read_cost(time, 1));
  }
  // They are of use only beside their samples.
  if (timing.yardsticks[0].size() != timing.samples.size() ||
      timing.yardsticks[1].size() != timing.samples.size())
    timing.yardsticks = {};
  timing.threads = count_or(node, "threads", 1);
  timing.share = node.number_or("share_of_copy_rate", 0);
  timing.elements = count_or(node, "output_elements", 0);
  return timing;
}

Result read_result(const JsonNode& node) {
  Result result;
  result.id = node.at("id").text();
  result.device = node.at("device").text();
  result.kernel = node.at("kernel").text();
  result.case_id = node.text_or("case_id", result.id.substr(0, result.id.rfind("/" + result.kernel)));
  const JsonNode c = node.at("case");
  result.op = c.at("op").text();
  result.dtype = c.text_or("dtype", "f32");
  result.source_hash = node.text_or("source_hash");
  if (const JsonNode parameters = node.at("parameters"); !parameters.is_object())
    parameters.fail_type("an object");
  result.status = static_cast<Status>(node.at("status").one_of(status_names(), "status"));
  if (const std::optional<JsonNode> reason = node.find("known_failure"))
    result.known_failure = reason->text();
  if (const std::optional<JsonNode> fault = node.find("fault")) read_fault(node, *fault, result);
  if (const std::optional<JsonNode> error = node.find("error"))
    result.error = {error->number_or("max_abs", 0), error->number_or("max_ulp", 0),
                    error->number_or("bound_used", 0)};
  if (const std::optional<JsonNode> checked = node.find("checked")) read_checks(*checked, result);
  if (const std::optional<JsonNode> timing = node.find("timing"); timing && result.status == Status::pass)
    result.timing = read_timing(*timing);
  result.timing_refused = node.text_or("timing_refused");
  result.is_default = node.flag_or("default", false);
  result.is_winner = node.flag_or("winner", false) && result.timing;
  result.conditions = node.text_or("conditions");
  result.text = json_text(node.json());
  result.text.shrink_to_fit();
  return result;
}

Result on_device(Result result, const std::string& device) {
  if (result.device == device) return result;
  Json object = result.json();
  object["device"] = device;
  return to_result(std::move(object));
}

Result to_result(Json object) { return read_result(JsonNode::of(std::move(object), "a result")); }

}  // namespace fuselab
