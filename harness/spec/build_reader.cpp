#include "harness/spec/build_reader.h"

#include <atomic>
#include <fstream>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "harness/spec/driver_variables.h"

namespace fuselab {
namespace {

namespace fs = std::filesystem;

// The words of an @file, as GCC reads them.
Names response_words(const std::string& text) {
  Names words(1);
  char quote = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char character = text[at];
    if (character == quote || (quote == 0 && (character == '\'' || character == '"'))) {
      quote = quote == 0 ? character : '\0';
    } else if (quote == 0 && trim({&character, 1}).empty()) {
      words.emplace_back();
    } else {
      words.back() += character == '\\' && at + 1 < text.size() ? text[++at] : character;
    }
  }
  std::erase(words, "");
  return words;
}

// Sorts compiler flags into folders to search, files that they name, and the rest.
class OptionReader {
 public:
  // A relative path is tried from the working directory and from `folder`.
  OptionReader(Manifest& manifest, Path folder) : manifest_(manifest), folder_(std::move(folder)) {}

  // Blanks part the words, but not those inside the path of something that exists.
  Names words_of(std::string_view text) const {
    Names words;
    for (text = trim(text); !text.empty(); text = trim(text.substr(words.back().size()))) {
      std::size_t length = std::min(text.find_first_of(" \t\n"), text.size());
      for (std::size_t end = length; end < text.size();) {
        end = std::min(text.find_first_of(" \t\n", end + 1), text.size());
        if (!named_by(text.substr(0, end)).empty()) length = end;
      }
      words.emplace_back(text.substr(0, length));
    }
    return words;
  }

  // Gives the flags that are left.
  Names read(const Names& words, bool prefers_manifest = true) {
    static const std::regex harmless("-([DUOmgw]|std=|cl-|pedantic|f|W[^,]*$).*");
    Names flags;
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::string& word = words[at];
      if (const std::string flag = folder_flag(word); !flag.empty()) {
        const Path folder = word == flag && at + 1 < words.size() ? words[++at] : word.substr(flag.size());
        const bool is_beside = prefers_manifest && !find(folder_ / folder).empty();
        manifest_.include_folders.push_back(is_beside || find(folder).empty() ? folder_ / folder
                                                                              : find(folder));
        continue;
      }
      const Path file = named_by(word);
      const bool is_file = !file.empty() && fs::is_regular_file(file);
      manifest_.source.self_contained &= !is_file && std::regex_match(word, harmless);
      if (is_file && word.starts_with('@') && !contains(files_, file.string())) {
        files_.push_back(file);
        std::ranges::copy(read(response_words(read_file(file)), false), std::back_inserter(flags));
        continue;
      }
      const bool is_header = at > 0 && (words[at - 1] == "-include" || words[at - 1] == "-imacros");
      if (is_file) (is_header ? headers_ : files_).push_back(file);
      flags.push_back(is_file && !word.starts_with('-') && !word.starts_with('@') ? file.string() : word);
    }
    return flags;
  }

  void add_files() const {
    for (const std::string& header : headers_) manifest_.source.add(header);
    for (const std::string& file : files_) manifest_.source.add_data(file);
  }

 private:
  // An OpenCL driver knows only -I, and cannot see the folder in any case.
  std::string folder_flag(const std::string& word) const {
    for (const char* flag : {"-isystem", "-iquote", "-idirafter"}) {
      if (word.starts_with(flag) && manifest_.backend == Backend::opencl) return flag;
    }
    return word.starts_with("-I") ? "-I" : "";
  }

  Path find(const Path& name) const {
    for (const Path& path :
         {fs::current_path() / name, folder_ / name, manifest_.source.path.parent_path() / name}) {
      if (std::error_code ignored; !name.empty() && fs::exists(path, ignored)) return path;
    }
    return {};
  }

  // What a word such as lib.a, @flags, -Lfolder or -Wl,-T,script names; empty if there is no such thing.
  Path named_by(std::string_view word) const {
    static const std::regex flag("^(-[DU].*|@|-[ILBT]|-i(nclude|macros|system|quote|dirafter)|-.*[=,])");
    return find(std::regex_replace(std::string(word), flag, ""));
  }

  Manifest& manifest_;
  Path folder_;
  Names headers_;
  Names files_;
};

std::vector<Path> search_path(const Manifest& manifest) {
  std::vector<Path> folders = manifest.include_folders;
  const bool is_opencl = manifest.backend == Backend::opencl;
  const bool is_c =
      is_opencl || contains({".c", ".s", ".S", ".sx", ".asm"}, manifest.source.path.extension().string());
  for (const char* variable : {"CPATH", is_c ? "C_INCLUDE_PATH" : "CPLUS_INCLUDE_PATH"}) {
    const char* value = std::getenv(variable);
    std::istringstream list(value != nullptr && *value != 0 ? value + std::string(":") : "");
    for (std::string folder; std::getline(list, folder, ':');) folders.push_back(fs::current_path() / folder);
  }
  // OpenCL drivers look in the working directory.
  if (is_opencl) folders.insert(folders.end(), {fs::current_path(), manifest.source.path.parent_path()});
  return folders;
}

// A macro may hand any name in a directive or a flag to #include.
void add_mentioned_files(Manifest& manifest, const Names& flags) {
  Source& source = manifest.source;
  for (const std::string& flag : flags) source.add_mentioned(flag, source.path.parent_path());
  for (const Define& define : manifest.defines) {
    if (const auto* text = std::get_if<std::string>(&define.value))
      source.add_mentioned(*text, source.path.parent_path());
  }
  for (std::size_t next = 0; next < source.files.size(); ++next) {
    const CText code(source.files[next].text);
    const Path beside = source.files[next].path.parent_path();
    for (const std::string_view line : code.lines()) {
      if (trim(line).starts_with('#')) source.add_mentioned(code.original(trim(line)), beside);
    }
  }
}

// Anything else would stand for further files, which are neither hashed nor sent to a remote device.
void add_linked(const Path& file, Source& source) {
  source.add_data(file);
  // An ELF file's type follows its 16 bytes of identification, and is 1 for an object.
  std::string start(17, 0);
  std::ifstream(file).read(start.data(), std::ssize(start));
  if (!start.starts_with("!<arch>") && !(start.starts_with("\177ELF") && start.back() == 1))
    throw InputError(file.string() + ": is neither an object nor a static archive that holds its objects");
  source.linked.push_back(file);
}

}  // namespace

void read_build(const JsonNode& root, Manifest& manifest) {
  static std::atomic<std::uint64_t> readings = 0;
  Source& source = manifest.source;
  source.serial = ++readings;
  std::vector<JsonNode> units = root.elements_of("sources");
  const std::vector<JsonNode> linked = root.elements_of("link");
  if (!linked.empty() && manifest.backend == Backend::opencl)
    root.at("link").fail("the opencl back end links nothing; list further files in `sources`");
  if (root.find("source") || (units.empty() && linked.empty()))
    units.insert(units.begin(), root.at("source"));
  source.path = fs::absolute(units.empty() ? root.file() : units.front().path());
  for (const JsonNode& folder : root.elements_of("includes")) {
    if (std::error_code ignored; !fs::is_directory(folder.path(), ignored))
      folder.fail(folder.path().string() + " is not a folder");
    manifest.include_folders.push_back(fs::absolute(folder.path()));
  }
  const std::vector<JsonNode> options = root.elements_of("options");
  OptionReader reader(manifest, fs::absolute((options.empty() ? root : options[0]).file()).parent_path());
  Names words;
  for (const JsonNode& option : options)
    std::ranges::copy(reader.words_of(option.text()), back_inserter(words));
  const Names variables = manifest.backend == Backend::opencl ? driver_variables() : Names{};
  const auto blaming = [](const JsonNode& node, const auto& read) {
    try {
      read();
    } catch (const InputError& error) {
      node.fail(error.what());
    }
  };
  const JsonNode& first = units.empty() ? linked.front() : units.front();
  Names flags;
  blaming(first, [&] {
    flags = manifest.options = reader.read(words);
    for (const std::string& variable : variables) {
      const std::string value = variable.substr(variable.find('=') + 1);
      if (trim(value).starts_with('-'))
        std::ranges::copy(reader.read(reader.words_of(value), false), back_inserter(flags));
    }
  });
  manifest.include_folders.push_back(builtin_kernels_folder() / "common");
  source.folders = search_path(manifest);
  for (const JsonNode& unit : units)
    blaming(unit, [&] { source.add(source.units.emplace_back(fs::absolute(unit.path()))); });
  for (const JsonNode& file : linked) blaming(file, [&] { add_linked(fs::absolute(file.path()), source); });
  blaming(first, [&] {
    reader.add_files();
    if (!source.self_contained) add_mentioned_files(manifest, flags);
  });
  for (const std::string& variable : variables) source.hash = hash_text(source.hash + variable);
  manifest.hash = hash_text(root.json().dump() + source.hash);
}

}  // namespace fuselab
