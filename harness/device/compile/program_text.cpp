#include "harness/device/compile/program_text.h"

#include <fmt/format.h>

#include <regex>

namespace fuselab {

Language language_of(const Manifest& kernel, const Path& unit) {
  if (kernel.backend == Backend::opencl) return Language::opencl;
  if (kernel.source.units.empty()) return Language::assembly;
  const std::string extension = (unit.empty() ? kernel.source.path : unit).extension();
  if (extension == ".c") return Language::c;
  return contains({".s", ".sx", ".asm"}, to_lower(extension)) ? Language::assembly : Language::cpp;
}

std::string language_flag(const Manifest& kernel, const Path& unit) {
  constexpr std::array<const char*, 4> kFlags{"cl", "c", "c++", "assembler-with-cpp"};
  return kFlags.at(static_cast<std::size_t>(language_of(kernel, unit)));
}

bool is_source_file(const std::string& word) {
  return word.starts_with('/') &&
         contains({".c", ".cc", ".cpp", ".cxx", ".s"}, to_lower(Path(word).extension().string()));
}

std::string entry_suffix(std::size_t position, std::size_t builds) {
  return builds == 1 ? "" : fmt::format("_v{}", position);
}

Names entries_of(const Names& own, std::size_t builds) {
  Names entries;
  for (std::size_t position = 0; position < builds; ++position) {
    for (const std::string& entry : own) entries.push_back(entry + entry_suffix(position, builds));
  }
  return entries;
}

std::string macro_text(const Macros& macros) {
  std::string text = "#line 1 \"fuselab\"\n";
  for (const auto& [name, value] : macros)
    text += fmt::format("#undef {}\n#define {} {}\n", name.substr(0, name.find('(')), name, value);
  return text;
}

std::string keep_bare_names(std::span<const Macros> builds) {
  std::set<std::string> names;
  for (const Macros& macros : builds) {
    for (const auto& [name, value] : macros) {
      if (contains({"tanh", "abs", "sqrt", "min", "max", "pow"}, value)) names.insert(value);
    }
  }
  std::string text;
  for (const std::string& name : names) {
    const bool binary = name == "min" || name == "max" || name == "pow";
    text += fmt::format(
        "#if defined(POCL_DEVICE_ADDRESS_BITS) && defined({0})\n#undef {0}\n#define {0}({1}) "
        "_cl_{0}({1})\n#endif\n",
        name, binary ? "x, y" : "x");
  }
  return text;
}

std::string copy_text(const SourceFile& file) {
  const std::string name = replaced(replaced(printable(file.path.string()), "\\", "\\\\"), "\"", "\\\"");
  return fmt::format("#line 1 \"{}\"\n{}\n\n", replaced(name, "\n", "?"), file.text);
}

bool blames_the_machine(std::string_view log) {
  static const std::regex trouble(
      "No space left on device|Disk quota exceeded|Read-only file system|File too large|File size limit "
      "exceeded|"
      "Input/output error|Too many open files|Resource temporarily unavailable|Cannot allocate memory|memory "
      "exhausted|"
      "out of memory|cannot execute|unable to execute command|signal terminated program|terminated with "
      "signal|SIGKILL");
  return std::ranges::any_of(split_lines(log), [](const std::string& line) {
    // A compiler also quotes the source, which may hold any words.
    return line.find_first_of("|;#") == std::string::npos && std::regex_search(line, trouble);
  });
}

}  // namespace fuselab
