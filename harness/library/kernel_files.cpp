#include "harness/library/kernel_files.h"

#include <fmt/format.h>

#include "harness/device/compile/compiler.h"
#include "harness/device/compile/source_hash.h"

namespace fuselab {
namespace {

constexpr std::size_t kLargestProgramText = 32 << 20;

class IncludeWriter {
 public:
  IncludeWriter(const Source& source, const Macros& macros) : source_(source), macros_(macros) {}

  // `name` is in quotes or angle brackets, or is a macro. Null for a file that the kernel does not bring.
  const SourceFile* find(std::string_view name, const Path& beside) const {
    if (const auto macro = macros_.find(std::string(name)); macro != macros_.end())
      name = trim(macro->second);
    if (name.size() < 2 || (name[0] != '"' && name[0] != '<'))
      throw NotPortable(fmt::format("only the driver can tell which file {} names", name));
    const Path relative = name.substr(1, name.find(name[0] == '"' ? '"' : '>', 1) - 1);
    std::vector<Path> folders = source_.folders;
    if (name[0] == '"') folders.insert(folders.begin(), beside);
    for (const Path& folder : folders) {
      if (const SourceFile* file = listed(folder / relative)) return file;
    }
    return nullptr;
  }

  const SourceFile* listed(const Path& path) const {
    const auto found = std::ranges::find(source_.files, path.lexically_normal(),
                                         [](const SourceFile& file) { return file.path.lexically_normal(); });
    return found != source_.files.end() ? &*found : nullptr;
  }

  void write(const SourceFile& file) {
    // A file that includes itself has a guard, which would skip it.
    if (!open_.insert(&file).second) return;
    const CText code(file.text);
    const std::vector<std::string_view> lines = code.lines();
    const auto is_once = [](std::string_view line) {
      return tokens_of(line) == Tokens{"#", "pragma", "once"};
    };
    const bool is_guarded = std::ranges::any_of(lines, is_once);
    if (is_guarded) text += fmt::format("#ifndef FUSELAB_ONCE_{0}\n#define FUSELAB_ONCE_{0}\n", file.digest);
    for (const std::string_view line : lines) {
      if (!is_once(line)) write_line(code, line, file.path.parent_path());
    }
    if (is_guarded) text += "#endif\n";
    if (text.size() > kLargestProgramText)
      throw NotPortable("its source has over 32 MiB with its includes written out");
    open_.erase(&file);
  }

  std::string text;

 private:
  void write_line(const CText& code, std::string_view line, const Path& beside) {
    const Tokens tokens = tokens_of(line);
    const auto between = [&](std::string_view first, std::string_view last) {
      return code.original(std::string_view(first.begin(), last.end()));
    };
    if (contains({"include_next", "import", "embed"}, directive_of(tokens)))
      throw NotPortable(fmt::format("it uses #{}", directive_of(tokens)));
    if (directive_of(tokens) == "include" && tokens.size() > 2) {
      if (const SourceFile* file = find(between(tokens[2], tokens.back()), beside)) return write(*file);
    }
    std::string written(code.original(line));
    for (auto token = tokens.begin();
         (token = std::find(token, tokens.end(), "__has_include")) != tokens.end(); ++token) {
      const auto end = std::find(token, tokens.end(), ")");
      if (end != tokens.end() && end - token > 2 && token[1] == "(" &&
          find(between(token[2], end[-1]), beside) != nullptr)
        written = replaced(written, between(*token, *end), "1");
    }
    text += written + "\n";
  }

  const Source& source_;
  const Macros& macros_;
  std::set<const SourceFile*> open_;
};

bool lies_in(const Path& path, const Path& folder) {
  return (path.lexically_normal() / "").string().starts_with((folder.lexically_normal() / "").string());
}

// Where a kernel's files go. They keep their places beside each other, and the built-in ones are shared.
class KernelTree {
 public:
  KernelTree(const Manifest& kernel, const Source& source)
      : source_(source), own_("kernels/" + kernel.hash.substr(0, 8)) {
    std::vector<Path> folders;
    std::ranges::copy_if(source.folders, std::back_inserter(folders),
                         [&](const Path& folder) { return holds_a_file(folder); });
    for (const SourceFile& file : source.files) folders.push_back(file.path.parent_path());
    for (const Path& folder : folders) {
      if (lies_in(folder, builtin_)) continue;
      if (root_.empty()) root_ = folder.lexically_normal();
      while (!lies_in(folder, root_)) root_ = root_.parent_path();
    }
  }

  bool holds_a_file(const Path& folder) const {
    return std::ranges::any_of(source_.files,
                               [&](const SourceFile& file) { return lies_in(file.path, folder); });
  }

  std::string place(const Path& path) const {
    const bool is_builtin = lies_in(path, builtin_);
    return ((is_builtin ? "kernels/builtin" : own_) /
            path.lexically_normal().lexically_relative(is_builtin ? builtin_ : root_))
        .lexically_normal();
  }

 private:
  const Source& source_;
  Path builtin_ = builtin_kernels_folder().lexically_normal();
  Path root_;
  Path own_;
};

// An argument of a CMake command. `in_project` is a path that follows the text.
std::string cmake_word(const std::string& text, const std::string& in_project = "") {
  const auto escaped = [](const std::string& part) {
    if (part.find_first_of(";[]\n") != std::string::npos || part.find("$<") != std::string::npos)
      throw NotPortable(fmt::format("CMake cannot pass '{}' on as it is", part));
    return replaced(replaced(replaced(part, "\\", "\\\\"), "\"", "\\\""), "$", "\\$");
  };
  return "\"" + escaped(text) + (in_project.empty() ? "" : "${PROJECT_SOURCE_DIR}/" + escaped(in_project)) +
         "\"";
}

// A compiler's flags, sorted by what CMake needs them for.
struct CpuFlags {
  Names compile;
  Names libraries;
};

CpuFlags cpu_flags(const Names& command, const Source& source, const KernelTree& tree) {
  CpuFlags flags;
  for (const std::string& word : std::span(command).subspan(1)) {
    if (word.starts_with("-I")) continue;
    if (word.starts_with("-l") || word.starts_with("-Wl,")) {
      flags.libraries.push_back(cmake_word(word));
    } else if (word.starts_with('/') && source.holds(word)) {
      const bool is_header =
          !flags.compile.empty() && contains({"\"-include\"", "\"-imacros\""}, flags.compile.back());
      if (is_header) flags.compile.push_back(cmake_word("", tree.place(word)));
    } else if (word.starts_with("-L") || word.starts_with("-isystem") || word.starts_with("-iquote") ||
               word.starts_with("-idirafter")) {
      throw NotPortable(
          fmt::format("its options have {}; name folders in `includes`, and archives in `link`", word));
    } else if (word != "-Xassembler" && !word.starts_with("--target=")) {
      flags.compile.push_back(cmake_word(word));
    }
  }
  for (const Path& folder : source.folders) {
    if (tree.holds_a_file(folder)) flags.compile.push_back(cmake_word("-I", tree.place(folder)));
  }
  // For the files of .incbin.
  if (!source.self_contained && !source.units.empty())
    flags.compile.insert(flags.compile.end(),
                         {"-Xassembler", cmake_word("-I", tree.place(source.path.parent_path()))});
  return flags;
}

}  // namespace

std::string opencl_text(const Manifest& kernel, const Macros& macros) {
  const std::string default_compiler;
  const Source& source = source_of_build(kernel, macros, default_compiler);
  IncludeWriter writer(source, macros);
  for (std::size_t at = 0; at + 1 < kernel.options.size(); ++at) {
    if (kernel.options[at] != "-include") continue;
    const SourceFile* file = writer.find("\"" + kernel.options[at + 1] + "\"", source.path.parent_path());
    if (file == nullptr) throw NotPortable("it does not bring the file " + kernel.options[at + 1]);
    writer.write(*file);
  }
  for (const Path& unit : source.units) writer.write(*writer.listed(unit));
  return std::move(writer.text);
}

std::string opencl_macro_text(const Macros& macros) {
  return keep_bare_names({&macros, 1}) + macro_text(macros);
}

std::string opencl_options(const Manifest& kernel) {
  Names words;
  for (std::size_t at = 0; at < kernel.options.size(); ++at) {
    if (kernel.options[at] == "-include") {
      ++at;
    } else {
      words.push_back(kernel.options[at]);
    }
  }
  return join(words, " ");
}

std::string add_cpu_build(const Manifest& kernel, const Macros& macros, const Names& entries,
                          const std::string& name, const std::string& prefix, ProjectFiles& files) {
  const std::string default_compiler;
  const Source& source = source_of_build(kernel, macros, default_compiler);
  const KernelTree tree(kernel, source);
  for (const SourceFile& file : source.files) files[tree.place(file.path)] = read_file(file.path);
  const std::string head = fmt::format("kernels/{}.h", name);
  files[head] = macro_text(macros);
  std::vector<Path> units = source.units;
  std::vector<Path> linked = source.linked;
  for (const std::string& word : kernel.options) {
    if (is_source_file(word)) units.emplace_back(word);
    if (word.starts_with('/') && (word.ends_with(".a") || word.ends_with(".o"))) linked.emplace_back(word);
  }
  std::string commands;
  for (const CpuTarget* target : kernel.targets) {
    const Compiler* compiler = nullptr;
    try {
      compiler = &Compiler::named("", *target).for_kernel(kernel);
    } catch (const DeviceError&) {
      // It cannot have been checked here for this one.
      if (commands.empty() && target == kernel.targets.back()) throw;
      continue;
    }
    std::vector<Path> all = units;
    for (const std::string& support : compiler->support_files(kernel))
      files[tree.place(all.emplace_back(support))] = read_file(support);
    commands += fmt::format("if(neon_arch STREQUAL \"{}\")\n", target->arch);
    Names sources;
    for (const Path& unit : all) {
      // A file of its own gives each build its flags, and CMake an ending that it knows.
      const Language language = language_of(kernel, unit);
      const std::string& own = sources.emplace_back(fmt::format("kernels/{}_{}.{}", name, sources.size(),
                                                                language == Language::c     ? "c"
                                                                : language == Language::cpp ? "cpp"
                                                                                            : "S"));
      if (tree.place(unit).find_first_of("\"\\") != std::string::npos)
        throw NotPortable("#include cannot spell " + unit.string());
      files[own] = fmt::format("#include \"../{}\"\n", tree.place(unit));
      const CpuFlags flags = cpu_flags(compiler->command(kernel, {}, unit), source, tree);
      commands += fmt::format(
          "  set_property(SOURCE {} PROPERTY COMPILE_OPTIONS -UNDEBUG -include {}\n               {})\n", own,
          cmake_word("", head), join(flags.compile, " "));
      if (!flags.libraries.empty())
        commands += fmt::format("  target_link_libraries({}_library PRIVATE {})\n", prefix,
                                join(flags.libraries, " "));
    }
    Names archives;
    for (const Path& file : linked) archives.push_back(cmake_word("", tree.place(file)));
    commands += fmt::format("  {}_add_build({} SOURCES {} LINK {} ENTRIES \"{}\")\nendif()\n", prefix, name,
                            join(sources, " "), join(archives, " "), join(entries, "\" \""));
  }
  return commands;
}

}  // namespace fuselab
