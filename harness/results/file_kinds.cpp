#include "harness/results/file_kinds.h"

#include <fmt/format.h>

#include <fstream>

namespace fuselab {
namespace {

// A file begins with `start`, and has `mark` early on. Both are without white space, which formatters change.
struct Signature {
  const char* name;
  std::string_view start;
  std::string_view mark;
};

constexpr std::array<Signature, 16> kSignatures{{
    {"results", "{", R"("format":"fuselab-results")"},
    {"a tuning table", "{", R"("format":"fuselab-table")"},
    {"a tuning table as CSV", "device,driver,emulated,case,", ""},
    {"a tuning table's header", "//Atuningtable,writtenby`fuselabtable`", ""},
    {"a comparison as text", "fuselabcompare:", ""},
    {"a comparison as Markdown", "###fuselab:", ""},
    {"a comparison as JSON", "{", R"("format":"fuselab-comparison")"},
    {"a dashboard", "<!doctypehtml>", "<title>fuselabreport</title>"},
    {"a gbench export", R"({"context":)", R"("executable":"fuselab")"},
    {"a github-benchmark export", R"([{"name":)", R"("extra":)"},
    {"a t4 export", R"({"schema_version":"1.0.0","metadata":{"timeunit":"milliseconds"},)", ""},
    {"a kernel-tuner export", R"({"device_name":)", R"("compile_time":0,"verification_time":0,)"},
    {"a CSV export", "id,device,op,dtype,case,", ""},
    {"JUnit XML", "<?xml", R"(<testsuitesname="fuselab">)"},
    {"an emitted config", R"({"name":)", R"("description":"Writtenbyfuselabgraph)"},
    {"a model's drawing", "digraphmodel{node[shape=box,style=rounded];", ""},
}};

}  // namespace

std::optional<FileKind> kind_of_file(const Path& file) {
  std::string text(1 << 18, ' ');
  std::ifstream(file, std::ios::binary).read(text.data(), std::ssize(text));
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  std::erase_if(text,
                [](char character) { return std::isspace(static_cast<unsigned char>(character)) != 0; });
  const auto* found = std::ranges::find_if(kSignatures, [&](const Signature& signature) {
    return text.starts_with(signature.start) && text.find(signature.mark) != std::string::npos;
  });
  if (found == kSignatures.end()) return std::nullopt;
  return static_cast<FileKind>(found - kSignatures.begin());
}

void require_replaceable(const Path& output, FileKind kind, const Names& inputs) {
  namespace fs = std::filesystem;
  if (output.empty() || is_stream(output)) return;
  std::error_code ignored;
  if (fs::is_directory(output, ignored) || !output.has_filename())
    throw InputError(output.string() + ": is a folder, and the name of a file is needed");
  for (const std::string& input : inputs) {
    if (!input.empty() &&
        (fs::equivalent(output, input, ignored) || fs::weakly_canonical(fs::absolute(output), ignored) ==
                                                       fs::weakly_canonical(fs::absolute(input), ignored)))
      throw InputError(output.string() +
                       ": this command also uses that file, and would write over it; name another");
  }
  if (!fs::exists(output, ignored) || fs::is_empty(output, ignored)) return;
  const std::optional<FileKind> found = kind_of_file(output);
  if (found == kind) return;
  const auto name = [](FileKind of) { return kSignatures.at(static_cast<std::size_t>(of)).name; };
  throw InputError(
      fmt::format("{}: it holds {}, and would be replaced by {}; name another file, or remove it first",
                  output.string(), found ? name(*found) : "something else", name(kind)));
}

}  // namespace fuselab
