#include "harness/results/junit.h"

#include <fmt/format.h>

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

std::string escaped(const std::string& text) {
  std::string xml;
  for (const char character : printable(valid_utf8(text))) {
    const bool special = std::string_view("<>&\"'\n\t").find(character) != std::string_view::npos;
    xml += special ? fmt::format("&#{};", int{character}) : std::string(1, character);
  }
  return xml;
}

class Suite {
 public:
  // `element` is failure, error, skipped, or empty for a pass.
  void add(const std::string& group, const std::string& name, const std::string& element,
           const std::string& type, const Names& lines) {
    ++counts_[element];
    ++tests_;
    body_ += fmt::format(R"(    <testcase classname="{}" name="{}" time="0")", escaped(group), escaped(name));
    if (element.empty()) {
      body_ += "/>\n";
      return;
    }
    const std::string kind = element == "skipped" ? "" : fmt::format(R"( type="{}")", escaped(type));
    body_ += fmt::format("><{0}{1} message=\"{2}\">{3}</{0}></testcase>\n", element, kind,
                         escaped(lines.empty() ? "" : lines.front()), escaped(join(lines, "\n")));
  }

  std::string text(const std::string& name) {
    if (tests_ == 0) return "";
    return fmt::format(
        "  <testsuite name=\"{}\" tests=\"{}\" failures=\"{}\" errors=\"{}\" skipped=\"{}\" time=\"0\">\n{}  "
        "</testsuite>\n",
        escaped(name), tests_, counts_["failure"], counts_["error"], counts_["skipped"], body_);
  }

 private:
  std::map<std::string, int> counts_;
  int tests_ = 0;
  std::string body_;
};

void add_result(Suite& suite, const Result& result) {
  const std::string group = result.device + "." + result.variant.kernel;
  if (result.status == Status::pass) return suite.add(group, result.id, "", "", {});
  Names lines = result.fault.value().lines();
  if (result.known_failure) lines.insert(lines.begin(), "known failure: " + *result.known_failure);
  suite.add(group, result.id,
            result.known_failure || result.status == Status::skipped ? "skipped" : "failure",
            name_of(result.fault->kind), lines);
}

}  // namespace

std::string junit_text(const RunRecord& run) {
  std::string text = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"fuselab\">\n";
  for (const DeviceRecord& record : run.devices) {
    Suite suite;
    for (const Result& result : run.results) {
      if (result.device == record.id) add_result(suite, result);
    }
    text += suite.text(record.id);
  }
  Suite problems;
  for (const std::string& problem : run.problems)
    problems.add("fuselab", problem, "error", "unchecked", {problem});
  if (!run.complete && run.problems.empty())
    problems.add("fuselab", "the run is incomplete", "error", "unchecked", {"the run is incomplete"});
  return text + problems.text("fuselab") + "</testsuites>\n";
}

}  // namespace fuselab
