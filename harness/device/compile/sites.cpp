#include "harness/device/compile/sites.h"

#include <fmt/format.h>

#include <map>
#include <optional>
#include <regex>
#include <sstream>
#include <utility>

#include "harness/device/protocol/trace.h"

namespace fuselab {
namespace {

constexpr std::string_view kSiteFile = "fuselab-file-";
constexpr std::string_view kSitesMark = "\nfuselab-sites\n";
constexpr std::string_view kSiteSection = ".section .fuselab_sites,\"aw\",%progbits\n";
constexpr std::string_view kBlockCallback = "fuselab_cov_trace_pc";

// What is called in place of the symbol; nothing if the call is no site.
std::optional<std::string> callback_for(const std::string& symbol) {
  static const std::regex served(
      R"(__(?:sanitizer_)?(asan_(?:load|store)(?:\d+|N)|asan_register_globals|cov_trace_(?:pc|(?:const_)?cmp[48]))(?:_noabort)?)");
  if (std::smatch parts; std::regex_match(symbol, parts, served)) return "fuselab_" + parts.str(1);
  const std::string plain = symbol.starts_with("__asan_") ? symbol.substr(7) : symbol;
  if (plain == "memcpy" || plain == "memmove") return "fuselab_memmove";
  if (plain == "memset") return "fuselab_memset";
  if (symbol.starts_with("__asan_") || symbol.starts_with("__sanitizer_")) return "fuselab_ignored";
  // OpenCL's built-in functions are among these.
  return symbol.starts_with("_Z") ? std::optional(symbol) : std::nullopt;
}

// Follows the line information through the assembly.
class SiteLines {
 public:
  explicit SiteLines(std::vector<Site>& sites) : sites_(sites) {}

  void start_function() {
    function_ = sites_.size();
    block_.reset();
  }

  void name_file(std::string_view operands) {
    const std::size_t at = operands.rfind(kSiteFile);
    if (at != std::string_view::npos)
      files_[std::atoi(std::string(operands).c_str())] =
          std::stoul(std::string(operands.substr(at + kSiteFile.size())));
  }

  // The last line before a block's call is that block's, so a line is only added when another follows it.
  void move_to(std::string_view operands) {
    int file = 0;
    std::int64_t line = 0;
    std::istringstream(std::string(operands)) >> file >> line;
    if (line == 0 || !files_.contains(file)) return;
    if (is_open_ && block_) sites_[*block_].lines.push_back(*last_);
    last_ = SourceLine{files_.at(file), line};
    is_open_ = true;
  }

  // At a label or a branch, no further block's call can claim the last line.
  void end_run() {
    if (std::exchange(is_open_, false) && block_) sites_[*block_].lines.push_back(*last_);
  }

  void add_site(bool starts_block) {
    if (!starts_block) end_run();
    if (starts_block) block_ = sites_.size();
    Site& site = sites_.emplace_back(Site{starts_block, function_});
    if (last_ && (std::exchange(is_open_, false) || !starts_block)) site.lines.push_back(*last_);
  }

 private:
  std::vector<Site>& sites_;
  std::map<int, std::size_t> files_;
  std::size_t function_ = 0;
  std::optional<std::size_t> block_;
  std::optional<SourceLine> last_;
  bool is_open_ = false;
};

}  // namespace

std::string site_file_name(std::size_t file) { return fmt::format("{}{}", kSiteFile, file); }

std::string tag_sites(std::string_view assembly, std::vector<Site>& sites) {
  SiteLines lines(sites);
  std::map<std::string, std::optional<std::string>> callbacks;
  std::string text;
  std::string table(kSiteSection);
  for (const std::string& line : split_lines(assembly)) {
    const std::string_view statement = trim(line);
    const std::string_view word = statement.substr(0, statement.find_first_of(" \t"));
    const std::string_view operands = trim(statement.substr(word.size()));
    if (word == ".type" && operands.ends_with("function")) lines.start_function();
    if (word == ".file") lines.name_file(operands);
    if (word == ".loc") lines.move_to(operands);
    const bool is_call = word == "bl" || word == "call" || word == "callq";
    const std::string symbol(is_call ? operands.substr(0, operands.find_first_of("@( \t")) : "");
    if (is_call && !callbacks.contains(symbol)) callbacks[symbol] = callback_for(symbol);
    if (const std::optional<std::string> callback = is_call ? callbacks.at(symbol) : std::nullopt) {
      text += fmt::format("{} {}{}\n.Lfuselab{}:\n", word, *callback, operands.substr(symbol.size()),
                          sites.size());
      table += fmt::format(".dc.a .Lfuselab{}\n", sites.size());
      lines.add_site(callback == kBlockCallback);
      continue;
    }
    if (word.starts_with('j') || word == "b" || word.starts_with("ret")) lines.end_run();
    text.append(line).append("\n");
  }
  return text + table;
}

std::string site_table_head(std::size_t sites) {
  return fmt::format(".bss\n.Lzeroed: .zero 1\n{0}.balign 8\n.globl {1}\n{1}: .dc.a {2}, .Lzeroed\n",
                     kSiteSection, protocol::kSiteTable, sites);
}

std::string with_sites(std::string library, const std::vector<Site>& sites) {
  library += kSitesMark;
  for (const Site& site : sites) {
    library += fmt::format("{:d} {}", site.starts_block, site.function);
    for (const SourceLine& line : std::set(site.lines.begin(), site.lines.end()))
      library += fmt::format(" {} {}", line.file, line.line);
    library += '\n';
  }
  return library;
}

std::vector<Site> sites_of(std::string_view library) {
  std::vector<Site> sites;
  for (const std::string& row : split_lines(library.substr(library.rfind(kSitesMark) + kSitesMark.size()))) {
    std::istringstream numbers(row);
    Site& site = sites.emplace_back();
    numbers >> site.starts_block >> site.function;
    for (SourceLine line; numbers >> line.file >> line.line;) site.lines.push_back(line);
  }
  return sites;
}

}  // namespace fuselab
