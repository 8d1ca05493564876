#include "harness/results/fault_text.h"

#include <fmt/format.h>

#include "harness/results/case_json.h"

namespace fuselab {

Names fault_lines(const Fault& fault) {
  Names lines = split_lines(fault.message);
  if (fault.smallest)
    lines.push_back(fmt::format("case: {}, with {}", case_text(*fault.smallest), fault.input_kind));
  if (!fault.inputs.empty()) lines.push_back("inputs: " + fault.inputs);
  lines.insert(lines.end(), fault.map.begin(), fault.map.end());
  if (!fault.reproduce.empty()) lines.push_back("reproduce: " + fault.reproduce);
  return lines;
}

std::string failure_signature(const Result& result) {
  const Fault& fault = result.assessment.fault.value();
  std::string how = join(fault.patterns, ";");
  if (result.assessment.status == Status::build_error) {
    const Names lines = split_lines(fault.message);
    const auto error = std::ranges::find_if(
        lines, [](const std::string& line) { return line.find("error") != std::string::npos; });
    how = error != lines.end() ? *error : fault.message;
  } else {
    // "The last 3" for one vector size is "the last 7" for another.
    std::erase_if(how,
                  [](char character) { return std::isalpha(static_cast<unsigned char>(character)) == 0; });
    if (const std::size_t at = how.find("element"); at != std::string::npos) how.erase(at, 7);
    how += result.c->activation.only_clamps() ? "" : traits(result.c->activation.type).name;
  }
  return join({result.device, result.variant.kernel->path, name_of(result.assessment.status), fault.kind,
               result.known_failure.value_or(""), how},
              "\n");
}

}  // namespace fuselab
