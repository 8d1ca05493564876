#include "harness/cli/compare_command.h"

#include "harness/cli/commands.h"
#include "harness/cli/console.h"
#include "harness/results/compare/comparison_text.h"

namespace fuselab {
namespace {

std::string terminal_text(const RunComparison& comparison, bool all) {
  std::string text;
  for (const Section& section : comparison_sections(comparison, all))
    text += section.title + "\n" + table_text(section.rows, "  ") + "\n";
  Names summary = comparison_summary(comparison);
  // In a terminal, the last line is the one that is seen.
  std::ranges::rotate(summary, summary.begin() + 1);
  return text + join(summary, "\n");
}

}  // namespace

std::optional<double> read_threshold(const std::string& text) {
  if (text.empty()) return std::nullopt;
  char* end = nullptr;
  const double value = std::strtod(text.c_str(), &end);
  const std::string_view unit = trim(end);
  if (end == text.c_str() || !(unit.empty() || unit == "%") || !(value >= 0 && value < 1e6))
    throw InputError("--threshold: expected a percentage such as 5%, not '" + text + "'");
  return unit == "%" || value >= 1 ? value / 100 : value;
}

void print_comparison(const RunComparison& comparison, bool all) {
  for (const std::string& warning : comparison.warnings) print_warning(warning);
  print_line(terminal_text(comparison, all));
}

Exit compare_command(const FileArguments& arguments) {
  const std::string format =
      chosen_format(arguments, {"table", "markdown", "json"}, {{".md", "markdown"}, {".json", "json"}});
  const std::optional<double> threshold = read_threshold(arguments.threshold);
  require_other_file(arguments.output, arguments.inputs);
  const RunRecord before = load_run(arguments.inputs.at(0));
  const RunRecord after = load_run(arguments.inputs.at(1));
  const RunComparison comparison = compare_runs(before, after, threshold);
  const std::string text = format == "json" ? comparison_json(comparison)
                           : format == "markdown"
                               ? comparison_markdown(comparison, arguments.all)
                               : printable(terminal_text(comparison, arguments.all)) + "\n";
  if (arguments.output.empty() && format != "table") {
    for (const std::string& warning : comparison.warnings) print_warning(warning);
    print_line(trim(text));
  } else {
    if (!arguments.output.empty()) write_file(arguments.output, text);
    print_comparison(comparison, arguments.all);
  }
  if (comparison.is_regression()) return Exit::failed;
  if (comparison.matched > 0 || !comparison.timed.empty()) return Exit::passed;
  print_warning("nothing was compared: the runs have no result in common");
  return Exit::unchecked;
}

}  // namespace fuselab
