#include "harness/library/library.h"
#include "harness/results/compare/acknowledged.h"
#include "harness/results/compare/comparison_text.h"
#include "harness/results/file_kinds.h"
#include "harness/results/report/digest.h"
#include "harness/results/report/exports.h"
#include "harness/results/shard.h"
#include "harness/run/commands.h"
#include "harness/run/history.h"
#include "harness/run/results_output.h"
#include "harness/tune/header.h"
#include "harness/tune/table_builder.h"

namespace fuselab {

// The commands that need no device.
namespace {

// What --format calls a kind of file, and the endings that stand for it.
struct Format {
  std::string name;
  FileKind kind;
  Names endings{};
};

// What --format names; or else what the output's ending stands for; or else the first.
FileKind chosen_kind(const FileRequest& request, const std::vector<Format>& formats) {
  FileKind kind = formats.front().kind;
  Names names;
  for (const Format& format : formats) {
    names.push_back(format.name);
    if (contains(format.endings, to_lower(Path(request.output).extension().string()))) kind = format.kind;
  }
  return request.format.empty() ? kind
                                : formats[position_among(names, request.format, "--format", "format")].kind;
}

// An existing table is the first input, so that writing to it loses nothing.
Names table_inputs(const FileRequest& request) {
  Names inputs = request.inputs;
  std::error_code ignored;
  const auto is_output = [&](const std::string& file) {
    return std::filesystem::equivalent(file, request.output, ignored);
  };
  if (std::ranges::none_of(inputs, is_output)) inputs.insert(inputs.begin(), request.output);
  return inputs;
}

Table build_table(const Names& inputs, std::optional<double> within, Progress& progress) {
  TableBuilder builder(within);
  for (const std::string& file : inputs) {
    StoredFile stored(file);
    if (has_format(stored.root(), kTableFormat)) {
      if (within)
        progress.warn(file + ": a table has only its winners' times; for --within, name the results too");
      builder.add(read_table(stored.root()));
      continue;
    }
    RunRecord run = stored.take_run();
    if (!run.complete) progress.warn(file + ": the run is incomplete, so a case may lack its best variant");
    builder.add(std::move(run));
  }
  Table table = builder.build();
  for (const std::string& warning : builder.warnings()) progress.warn(warning);
  return table;
}

}  // namespace

void make_table(const FileRequest& request, Progress& progress) {
  // A library is a folder, whose code is read as a header's is.
  const FileKind kind = chosen_kind(request, {{"json", FileKind::table},
                                              {"csv", FileKind::table_csv, {".csv"}},
                                              {"header", FileKind::table_header, {".h", ".hpp"}},
                                              {"library", FileKind::table_header}});
  const bool is_library = to_lower(request.format) == "library";
  const LibraryOptions library{request.output, request.prefix.value_or("tuned"),
                               request.test_values.value_or(2048)};
  if (!is_library && (request.prefix || request.test_values))
    throw InputError("--prefix and --test-values need --format library");
  is_library ? validate(library) : require_replaceable(request.output, kind);
  std::optional<double> within;
  if (!request.within.empty()) within = read_percentage(request.within, "--within");
  const bool is_update =
      kind == FileKind::table && !is_stream(request.output) && kind_of_file(request.output) == kind;
  const Table table = build_table(is_update ? table_inputs(request) : request.inputs, within, progress);
  for (const TableEntry& entry : table.entries) {
    if (entry.staleness().empty()) continue;
    const bool is_left_out = kind == FileKind::table_header && !entry.stale_source.empty();
    progress.warn(fmt::format("stale entry for {} on {}: {}{}", entry.case_id, entry.device,
                              entry.staleness(),
                              !is_left_out ? ""
                              : is_library ? "; the library leaves it out"
                                           : "; the header leaves it out"));
  }
  // A table that is brought up to date must lose what has failed, even if that is all of it.
  if (!is_library && (!table.entries.empty() || is_update)) {
    write_file(request.output, kind == FileKind::table       ? table_json(table, request.output)
                               : kind == FileKind::table_csv ? table_csv(table)
                                                             : table_header(table));
  }
  if (table.entries.empty()) {
    throw InputError(join(request.inputs, ", ") +
                     ": no variant there has passed the whole gate, been timed and failed nowhere; "
                     "`fuselab run` and `fuselab tune` check and time variants");
  }
  const std::size_t entries = is_library ? write_library(table, library, progress) : table.entries.size();
  if (is_stream(request.output)) return;
  if (const auto counts = std::ranges::count(table.entries, true, &TableEntry::emulated); counts > 0)
    progress.note(
        fmt::format("From instruction counts, and so only for emulated devices: {} of the entries", counts));
  progress.note(fmt::format("{} {}{}: {}", entries, entries == 1 ? "entry" : "entries",
                            within ? " with " + counted(count_variants(table), "variant") : "",
                            request.output));
}

Exit compare_files(const FileRequest& request, Progress& progress) {
  const FileKind kind = chosen_kind(request, {{"table", FileKind::comparison_text},
                                              {"markdown", FileKind::comparison_markdown, {".md"}},
                                              {"json", FileKind::comparison_json, {".json"}}});
  const std::optional<double> threshold = read_threshold(request.threshold);
  require_replaceable(request.output, kind);
  RunRecord after = load_run(request.inputs.at(1));
  if (!request.acknowledged.empty()) after.acknowledged = read_acknowledged(request.acknowledged);
  std::set<std::string> keys;
  for (const Result& result : after.results) keys.insert(result.key());
  const Baseline before = load_baseline(request.inputs.at(0), after, keys, progress);
  const RunComparison comparison = compare_runs(before, after, threshold);
  const std::string for_terminal = comparison_text(comparison, request.all);
  const std::string text = kind == FileKind::comparison_json ? comparison_json(comparison)
                           : kind == FileKind::comparison_markdown
                               ? comparison_markdown(comparison, request.all)
                               : printable(fmt::format("fuselab compare: {}\n\n{}\n",
                                                       join(request.inputs, " and "), for_terminal));
  if (!request.output.empty()) write_file(request.output, text);
  for (const std::string& warning : comparison.warnings) progress.warn(warning);
  progress.note(request.output.empty() && kind != FileKind::comparison_text ? std::string(trim(text))
                                                                            : for_terminal);
  return comparison.exit();
}

void make_report(const FileRequest& request, Progress& progress) {
  require_replaceable(request.output, FileKind::report);
  Digest digest;
  std::int64_t runs = 0;
  for_each_run(request.inputs, progress, [&](const RunRecord& run, std::size_t position) {
    if (!run.complete) progress.warn(run.file.string() + ": the run is incomplete");
    digest.add(run, position);
    ++runs;
  });
  write_file(request.output, report_page(digest));
  if (!is_stream(request.output)) progress.note(fmt::format("{}: {}", counted(runs, "run"), request.output));
}

void export_results(const FileRequest& request, Progress& progress) {
  const FileKind kind = chosen_kind(request, {{"gbench", FileKind::google_benchmark},
                                              {"github-benchmark", FileKind::github_benchmark},
                                              {"t4", FileKind::t4},
                                              {"kernel-tuner", FileKind::kernel_tuner},
                                              {"csv", FileKind::results_csv},
                                              {"junit", FileKind::junit}});
  require_replaceable(request.output, kind);
  RunRecord run = load_run(request.inputs.at(0));
  if (!request.filter.empty()) {
    const IdFilter selects = id_filter(request.filter);
    std::erase_if(run.results, [&](const Result& result) { return !selects(result.id); });
    if (run.results.empty()) throw InputError("--filter: it matches no result of " + run.file.string());
  }
  Names warnings;
  if (!run.complete) warnings.push_back(run.file.string() + ": the run is incomplete");
  write_file(request.output, export_text(run, kind, warnings));
  for (const std::string& warning : warnings) progress.warn(warning);
}

RunOutcome merge_files(const FileRequest& request) {
  require_replaceable(request.output, FileKind::results, request.inputs);
  std::vector<RunRecord> shards(request.inputs.size());
  std::ranges::transform(request.inputs, shards.begin(), load_run);
  RunRecord run = merge_shards(std::move(shards));
  run.file = request.output;
  // An earlier merge can be made again from its shards. Any other run cannot.
  const std::optional<RunRecord> earlier = run.complete ? std::nullopt : run_with_verdicts(run.file);
  const bool is_saved = !earlier || earlier->shards > 0;
  if (is_saved) save_run(run);
  return {.exit = exit_of(run), .run = std::move(run), .is_saved = is_saved};
}

}  // namespace fuselab
