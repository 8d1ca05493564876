#include "harness/device/compile/compiler.h"

#include <fmt/format.h>

#include <mutex>
#include <sstream>

#include "harness/support/errors.h"

namespace fuselab {

namespace fs = std::filesystem;

const Compiler& Compiler::named(const std::string& cxx, Backend backend) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, Backend>, Compiler> compilers;
  const CpuTarget& target = *cpu_target(backend);
  const std::string usual(this_machine() == target.machine ? "g++" : target.cross_compiler);
  const std::scoped_lock lock(mutex);
  return compilers.try_emplace({cxx, backend}, cxx.empty() ? usual : cxx, target).first->second;
}

Compiler::Compiler(std::string program, const CpuTarget& target)
    : target_(target), start_{std::move(program)} {
  const auto ask = [&](const Names& question) {
    Command command{start_, {{"LC_ALL", "C"}}};
    command.arguments.insert(command.arguments.end(), question.begin(), question.end());
    // Without the user's folders, only the compiler's own are left.
    for (const char* variable : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"}) {
      if (std::getenv(variable) != nullptr)
        command.arguments.insert(command.arguments.begin(), {"env", "-u", variable});
    }
    const Finished finished = run_program(command, 60);
    if (finished.status != 0)
      throw StartError(fmt::format("{} does not run: {}", start_[0], trim(finished.output)));
    return finished.output;
  };
  try {
    banner_ = ask({"--version"});
    if (is_clang()) start_.push_back(fmt::format("--target={}", target.triple));
    identity_ = ask({"-E", "-v", "-x", "c++", "/dev/null"});
    for (const std::string& line : split_lines(identity_ + ask({"-print-search-dirs"}))) {
      if (line.starts_with("Target: ") &&
          !line.substr(8).starts_with(target.triple.substr(0, target.triple.find('-'))))
        throw StartError(fmt::format("{} builds for {}, not {}", start_[0], line.substr(8), target.name));
      std::error_code absent;
      if (line.starts_with(" /") && fs::is_directory(line.substr(1), absent)) {
        folders_.push_back(fs::canonical(line.substr(1)));
        for (const Path& entry : fs::directory_iterator(folders_.back(), absent))
          header_names_.insert(entry.filename());
      }
      std::istringstream libraries(line.starts_with("libraries: =") ? line.substr(12) : "");
      for (std::string folder; std::getline(libraries, folder, ':');)
        folders_.push_back(fs::canonical(folder, absent));
    }
  } catch (const StartError& error) {
    throw DeviceError(fmt::format("{}. Install a compiler with apt-get install {}, or name one with --cxx",
                                  error.what(), this_machine() == target.machine ? "g++" : target.package));
  }
  std::erase(folders_, Path());
  for (const Path& name : header_names_) identity_ += name.string() + "/";
  identity_ = hash_text(banner_ + identity_);
}

Names Compiler::command(const Manifest& kernel, const Names& first, const Path& unit) const {
  std::string architecture =
      fmt::format("-march={}", kernel.features.empty() ? target_.baseline_march : target_.feature_march);
  for (const std::string& name : kernel.features)
    architecture += std::ranges::find(target_.features, name, &CpuFeature::name)->march;
  Names words = start_;
  words.insert(words.end(), {architecture, "-O2", "-fPIC"});
  if (language_of(kernel, unit) == Language::cpp) words.emplace_back("-std=gnu++20");
  words.insert(words.end(), first.begin(), first.end());
  words.insert(words.end(), kernel.options.begin(), kernel.options.end());
  for (const Path& folder : kernel.include_folders) words.push_back("-I" + folder.string());
  // Each step gets the flags of all, which Clang would warn of.
  if (is_clang()) words.emplace_back("-Qunused-arguments");
  // The assembler finds the files of .incbin beside the source too.
  if (!kernel.source.self_contained)
    words.insert(words.end(), {"-Xassembler", "-I" + kernel.source.path.parent_path().string()});
  return words;
}

bool Compiler::owns(const Path& file) const {
  const std::string real = fs::weakly_canonical(file);
  return std::ranges::any_of(folders_,
                             [&](const Path& folder) { return real.starts_with(folder.string() + "/"); });
}

bool Compiler::is_shadowed_by(const Path& folder) const {
  std::error_code absent;
  return std::any_of(fs::directory_iterator(folder, absent), {},
                     [&](const Path& entry) { return header_names_.contains(entry.filename()); });
}

BuildFolder::BuildFolder() try : folder_() {
} catch (const std::runtime_error& error) {
  throw DeviceError(fmt::format("cannot build kernels in TMPDIR: {}", error.what()));
}

Path BuildFolder::write(const Path& name, std::string_view text) const {
  try {
    write_file(*this / name, text, false);
  } catch (const InputError& error) {
    throw DeviceError(fmt::format("cannot build kernels in TMPDIR: {}", error.what()));
  }
  return *this / name;
}

Finished BuildFolder::run(Names command, const Names& more, double timeout_seconds) const {
  command.insert(command.end(), more.begin(), more.end());
  try {
    return run_program({command, {{"LC_ALL", "C"}, {"TMPDIR", folder_.path()}}}, timeout_seconds);
  } catch (const StartError& error) {
    throw DeviceError(error.what());
  }
}

std::vector<Path> BuildFolder::listed_in(const Path& name) const {
  Names words;
  for (const std::string& line : split_lines(fs::exists(*this / name) ? read_file(*this / name) : "")) {
    // GNU ld gives each file a line, and escapes nothing.
    words.emplace_back(trim(std::string_view(line).substr(0, line.rfind(" \\"))));
    std::istringstream rule(replaced(replaced(replaced(line, "\\ ", "\x01"), "\\#", "#"), "$$", "$"));
    for (std::string word; rule >> word;) words.push_back(replaced(word, "\x01", " "));
  }
  std::vector<Path> files;
  std::set<std::string> seen;
  for (const std::string& word : words) {
    std::error_code ignored;
    if (seen.insert(word).second && !word.starts_with(folder_.path().string()) &&
        fs::is_regular_file(word, ignored))
      files.push_back(fs::absolute(word));
  }
  return files;
}

}  // namespace fuselab
