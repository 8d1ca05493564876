#include "harness/device/compile/compiler.h"

#include <fmt/format.h>

#include <mutex>
#include <sstream>

#include "harness/device/protocol/messages.h"
#include "harness/support/errors.h"

namespace fuselab {

namespace fs = std::filesystem;

namespace {

// The first release that has the intrinsics of SME and SME2.
constexpr int kLeastClang = 19;

std::string usual_compiler(const CpuTarget& target) {
  return std::string(native_target(this_machine()) == &target ? "g++" : target.cross_compiler);
}

}  // namespace

const Compiler& Compiler::named(const std::string& cxx, const CpuTarget& target) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, const CpuTarget*>, Compiler> compilers;
  const std::scoped_lock lock(mutex);
  return compilers.try_emplace({cxx, &target}, cxx.empty() ? usual_compiler(target) : cxx, target)
      .first->second;
}

std::vector<const Compiler*> Compiler::all_for(const Manifest& kernel, const std::string& cxx) {
  std::vector<const Compiler*> all;
  for (const CpuTarget* target : kernel.targets) {
    try {
      all.push_back(&named(cxx, *target).for_kernel(kernel));
    } catch (const DeviceError&) {
      if (all.empty() && target == kernel.targets.back()) throw;
    }
  }
  return all;
}

const Compiler* Compiler::stand_in() const {
  if (!lacks_sme() || &target_ != &kAArch64 || start_[0] != usual_compiler(target_)) return nullptr;
  static const Compiler* const clang = []() -> const Compiler* {
    for (const std::string& program : {fmt::format("clang++-{}", kLeastClang), std::string("clang++")}) {
      try {
        if (const Compiler& one = named(program, kAArch64); one.major_version_ >= kLeastClang) return &one;
      } catch (const DeviceError&) {
        continue;
      }
    }
    return nullptr;
  }();
  return clang;
}

const Compiler& Compiler::for_kernel(const Manifest& kernel) const {
  const auto is_beyond_assembler = [&](const Path& unit) {
    return language_of(kernel, unit) != Language::assembly || contains(kernel.features, "sme2");
  };
  if (kernel.vector_mode != VectorMode::streaming || !lacks_sme() || start_[0] != usual_compiler(target_) ||
      std::ranges::none_of(kernel.source.units, is_beyond_assembler))
    return *this;
  if (const Compiler* clang = stand_in()) return *clang;
  throw DeviceError(
      fmt::format("{0} needs GCC 14 or Clang {1} for SME. Install one with apt-get install clang-{1}, or "
                  "name one with --cxx",
                  kernel.name, kLeastClang));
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
    major_version_ = std::atoi(ask({"-dumpversion"}).c_str());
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
                                  error.what(), usual_compiler(target) == "g++" ? "g++" : target.package));
  }
  std::erase(folders_, Path());
  for (const Path& name : header_names_) identity_ += name.string() + "/";
  identity_ = hash_text(banner_ + identity_);
}

Names Compiler::architecture_flags(const Manifest& kernel) const {
  std::string march =
      fmt::format("-march={}", kernel.features.empty() ? target_.baseline_march : target_.feature_march);
  for (const std::string& name : kernel.features) {
    if (target_.feature(name).vector_mode != VectorMode::streaming || !lacks_sme()) march += "+" + name;
  }
  Names flags{march};
  if (&target_ == &kArmv7) {
    flags.emplace_back("-mfpu=neon-vfpv4");
    if (!is_clang()) flags.insert(flags.end(), {"-mfp16-format=ieee", "-Wno-psabi"});
  }
  if (kernel.vector_mode == VectorMode::streaming && lacks_sme()) flags.push_back("-Wa," + march + "+sme");
  // No runtime here has a memcpy for streaming mode, so Clang must leave that mode to call the usual one.
  if (kernel.vector_mode == VectorMode::streaming && is_clang())
    flags.insert(flags.end(), {"-mllvm", "-aarch64-lower-to-sme-routines=false"});
  return flags;
}

Names Compiler::command(const Manifest& kernel, const Names& first, const Path& unit) const {
  Names words = start_;
  std::ranges::copy(architecture_flags(kernel), std::back_inserter(words));
  words.insert(words.end(), {"-O2", "-fPIC"});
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

Names Compiler::support_files(const Manifest& kernel) const {
  if (kernel.vector_mode != VectorMode::streaming || !is_clang()) return {};
  return {builtin_kernels_folder() / "internal/sme_support.S"};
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

std::string entry_addresses(const Names& entries, std::string_view prefix) {
  std::string text = ".section .note.GNU-stack,\"\",%progbits\n.data\n.balign 8\n";
  for (const std::string& entry : entries)
    text += fmt::format(".globl {0}{1}\n{0}{1}: .dc.a {2}{1}\n", protocol::kAddressPrefix, entry, prefix);
  return text;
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
  return run_program({command, {{"LC_ALL", "C"}, {"TMPDIR", folder_.path()}}}, timeout_seconds);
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
