#include <fmt/format.h>

#include <regex>

#include "harness/results/compare/comparison_text.h"
#include "harness/results/compare/sections.h"

namespace fuselab {

// The comparison as Markdown.
namespace {

// GitHub refuses a comment of over 65,536 characters.
constexpr std::size_t kMostCommentRows = 10;
constexpr std::size_t kMostCauses = 5;
constexpr std::size_t kMostFaultLines = 20;
constexpr std::size_t kLongestFaultLine = 300;
constexpr std::size_t kMostNamedKernels = 2;

// Entities mean nothing to Markdown, to its tables, or to HTML. GitHub finds mentions and references
// after decoding them, so those are broken up.
std::string markdown_text(const std::string& text) {
  std::string safe;
  for (const char character : printable(valid_utf8(text))) {
    const bool is_special = std::string_view("\\`*_[]<>|&~!$#@:\n").find(character) != std::string_view::npos;
    const bool is_inner =
        character == '_' && !safe.empty() && std::isalnum(static_cast<unsigned char>(safe.back())) != 0;
    safe += is_special && !is_inner ? fmt::format("&#{};", int{character}) : std::string(1, character);
    if (character == '@' || character == '#') safe += "&#8288;";
  }
  return safe;
}

// No run of backticks in the text is as long as the fence.
std::string code_block(const std::string& text, const char* language) {
  std::string fence = "```";
  while (text.find(fence) != std::string::npos) fence += '`';
  return fmt::format("\n{0}{1}\n{2}\n{0}\n", fence, language, printable(valid_utf8(text)));
}

std::string commit_link(const std::string& commit, const RunComparison& comparison) {
  static const std::regex plain(R"(https?://[\w.:/~%-]+/commit/[0-9a-f]+)");
  const std::string address = comparison.after->repository + "/commit/" + commit;
  const std::string text = markdown_text(short_commit(commit));
  return address.size() < 1000 && std::regex_match(address, plain) ? fmt::format("[{}]({})", text, address)
                                                                   : text;
}

std::string kernels_text(const std::set<std::string>& kernels) {
  return kernels.size() > kMostNamedKernels ? counted(std::ssize(kernels), "kernel")
                                            : markdown_text(join({kernels.begin(), kernels.end()}, " and "));
}

// Such as "add_cl is slower (+21% to +24%)".
void add_speed_news(Names& news, const RunComparison& comparison, Speed speed, const char* how) {
  std::set<std::string> kernels;
  std::set<double> ratios;
  for (const TimedPair& pair : comparison.timed) {
    if (pair.speed != speed) continue;
    kernels.insert(pair.after->variant.kernel);
    ratios.insert(pair.ratio.value);
  }
  if (kernels.empty()) return;
  const std::string low = change_text(*ratios.begin());
  const std::string high = change_text(*ratios.rbegin());
  news.push_back(fmt::format("{} {} {} ({})", kernels_text(kernels), kernels.size() == 1 ? "is" : "are", how,
                             low == high ? low : low + " to " + high));
}

std::string headline(const RunComparison& comparison) {
  Names news;
  for (const bool is_old : {false, true}) {
    std::set<std::string> kernels;
    for (const FailureCause& cause : comparison.causes) {
      if (cause.is_old == is_old) kernels.insert(cause.results.front()->variant.kernel);
    }
    if (!kernels.empty())
      news.push_back(fmt::format("{} {} fail{} in {}", kernels_text(kernels), is_old ? "still" : "now",
                                 kernels.size() == 1 ? "s" : "",
                                 counted(failing_count(comparison, is_old), "result")));
  }
  add_speed_news(news, comparison, Speed::slower, "slower");
  std::ranges::copy(case_counts(comparison), std::back_inserter(news));
  add_speed_news(news, comparison, Speed::acknowledged, "slower as acknowledged");
  add_speed_news(news, comparison, Speed::faster, "faster");
  const auto name = [&](const RunRecord& run) {
    return run.commit.empty() ? markdown_text(run.file.filename().empty() ? run.file : run.file.filename())
                              : commit_link(run.commit, comparison);
  };
  return fmt::format("### fuselab: {} from {} to {}{}{}\n", verdict_text(comparison),
                     name(*comparison.before), name(*comparison.after), news.empty() ? "" : ": ",
                     join(news, "; "));
}

std::string cause_markdown(const FailureCause& cause, const RunComparison& comparison) {
  const Result& first = *cause.results.front();
  const Fault& fault = first.fault.value();
  std::string text = fmt::format("\n**{}: {} ({})** in {} on {}.", markdown_text(first.variant.kernel),
                                 name_of(first.status), name_of(fault.kind),
                                 counted(std::ssize(cause.results), "result"), markdown_text(cause.device));
  if (!cause.first_failing_commit.empty())
    text += " It first failed at " + commit_link(cause.first_failing_commit, comparison) +
            (cause.last_passing_commit.empty()
                 ? ""
                 : ", and last passed at " + commit_link(cause.last_passing_commit, comparison)) +
            ".";
  // A long log gives way to the case and the inputs after it.
  Fault brief = fault;
  Names message = split_lines(fault.message);
  if (message.size() > kMostFaultLines) {
    message.resize(kMostFaultLines);
    message.emplace_back("...");
  }
  for (std::string& line : message) line = line.substr(0, kLongestFaultLine);
  brief.message = join(message, "\n");
  text += "\n" + code_block(first.id + "\n" + join(published_lines(brief), "\n"), "text");
  return fault.reproduce.empty() ? text : text + code_block(published_command(fault), "sh");
}

std::string section_markdown(const Section& section) {
  std::string table;
  for (Names row : section.rows) {
    std::ranges::transform(row, row.begin(), markdown_text);
    table += "| " + join(row, " | ") + " |\n" +
             (table.empty() ? "|" + join(Names(row.size(), "---"), "|") + "|\n" : "");
  }
  return section.is_decisive
             ? fmt::format("\n**{}**\n\n{}", section.title, table)
             : fmt::format("\n<details><summary>{}</summary>\n\n{}\n</details>\n", section.title, table);
}

// An entry for each slower kernel, with some room for noise.
std::string entries_markdown(const RunComparison& comparison) {
  std::map<std::string, double> worst;
  for (const TimedPair& pair : comparison.timed) {
    if (pair.speed != Speed::slower) continue;
    const std::string id = pair.after->variant_id();
    const std::size_t slash = id.find('/');
    double& ratio = worst["*/" + (slash == std::string::npos ? id : id.substr(0, slash) + "/*")];
    ratio = std::max(ratio, pair.deciding_ratio().value * (pair.after->timing.value().counted() ? 1 : 1.05));
  }
  if (worst.empty() || worst.size() > kMostCommentRows) return "";
  Names entries;
  for (const auto& [id, ratio] : worst) {
    const std::string most = fmt::format("{:.0f}%", std::floor(100 * (ratio - 1)) + 1);
    entries.push_back(json_text({{"id", id}, {"up_to", most}, {"reason", ""}}));
  }
  return "\nIf that is intended, add this to the `slowdowns` in the file of `--acknowledged`, and give the "
         "reason:\n" +
         code_block(join(entries, ",\n"), "json");
}

}  // namespace

std::string comparison_markdown(const RunComparison& comparison, bool all) {
  std::string text = headline(comparison);
  for (const std::string& warning : comparison.warnings)
    text += "\n> **Warning:** " + markdown_text(warning) + "\n";
  const std::size_t shown = all ? comparison.causes.size() : std::min(comparison.causes.size(), kMostCauses);
  for (const FailureCause& cause : std::span(comparison.causes).first(shown))
    text += cause_markdown(cause, comparison);
  if (shown < comparison.causes.size())
    text += fmt::format("\nThe dashboard has the other {}.\n",
                        counted(std::ssize(comparison.causes) - static_cast<std::int64_t>(shown), "cause"));
  bool has_expected = false;
  for (const Section& section : comparison_sections(comparison, all ? SIZE_MAX : kMostCommentRows, all)) {
    text += section_markdown(section);
    if (section.title.starts_with(name_of(Speed::slower))) text += entries_markdown(comparison);
    has_expected |= contains(section.rows.front(), "expected");
  }
  const std::size_t runs = comparison.before->run_count();
  return text +
         fmt::format(
             "\n<sub>{}{}.{}</sub>\n", runs > 1 ? fmt::format("Beside {} runs: ", runs) : "",
             join(speed_counts(comparison), ", "),
             has_expected
                 ? " The expected time is the base's, corrected for the machine's speed in the new run."
                 : "");
}

}  // namespace fuselab
