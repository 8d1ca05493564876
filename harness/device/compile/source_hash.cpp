#include "harness/device/compile/source_hash.h"

#include <fmt/format.h>

#include <mutex>

#include "harness/device/compile/compiler.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

constexpr double kSecondsToList = 600;

// What the preprocessor reads, and then what the assembler and the linker read.
using FilesRead = std::array<std::vector<Path>, 2>;

template <typename Key, typename Value>
class Memo {
 public:
  const Value& get(const Key& key, const auto& make) {
    std::unique_lock lock(mutex_);
    if (const auto found = values_.find(key); found != values_.end()) return found->second;
    lock.unlock();
    Value value = make();
    lock.lock();
    return values_.try_emplace(key, std::move(value)).first->second;
  }

 private:
  std::mutex mutex_;
  std::map<Key, Value> values_;
};

// Runs a tool that writes a list of files, and leaves faults of the source for the build to report.
class Lister {
 public:
  Path list() const { return folder / "list"; }

  void add(std::vector<Path>& files, const Names& command, const Names& more) const {
    std::filesystem::remove(list());
    const Finished finished = folder.run(command, more, kSecondsToList);
    if (finished.status.value_or(128) >= 128 || blames_the_machine(finished.output))
      throw DeviceError(
          fmt::format("{} cannot list a kernel's files: {}", command[0], trim(finished.output)));
    std::ranges::copy(folder.listed_in("list"), std::back_inserter(files));
  }

  // -M leaves out a file that __has_include only asks for, so this text includes it.
  Path asked_for(const Source& source) const {
    std::string text;
    for (const std::string& name : source.computed_names)
      text += fmt::format("#if __has_include({0})\n#include {0}\n#endif\n", name);
    return folder.write("asked", text);
  }

  BuildFolder folder;
};

Names search_flags(const Source& source) {
  Names flags{"-iquote", source.path.parent_path()};
  for (const Path& folder : source.folders) flags.push_back("-I" + folder.string());
  return flags;
}

// The driver has no -M, so this machine's preprocessor works out the names that macros compose.
FilesRead files_of_opencl(const Manifest& kernel, const Macros& macros) {
  const Lister lister;
  Names command{"cpp", "-undef", "-nostdinc", "-D__OPENCL_VERSION__=120", "-D__OPENCL_C_VERSION__=120"};
  std::ranges::copy(search_flags(kernel.source), std::back_inserter(command));
  command.insert(command.end(), {"-include", lister.folder.write("head", macro_text(macros))});
  for (std::size_t at = 0; at < kernel.options.size(); ++at) {
    const std::string& word = kernel.options[at];
    if (word.starts_with("-D") || word.starts_with("-U") || word == "-include") command.push_back(word);
    if (contains({"-D", "-U", "-include"}, word) && ++at < kernel.options.size())
      command.push_back(kernel.options[at]);
  }
  for (const Path& unit : kernel.source.units) command.insert(command.end(), {"-include", unit});
  FilesRead files;
  lister.add(files[0], command, {"-M", "-MG", "-MF", lister.list(), lister.asked_for(kernel.source)});
  return files;
}

FilesRead files_of_neon(const Manifest& kernel, const Macros& macros, const Compiler& compiler) {
  const Lister lister;
  const Path list = lister.list();
  const Names head{"-include", lister.folder.write("head", macro_text(macros))};
  Names command = compiler.command(kernel, head);
  std::vector<Names> inputs;
  inputs.reserve(kernel.source.units.size());
  for (const Path& unit : kernel.source.units) {
    inputs.push_back({"-iquote", unit.parent_path(), "-include", unit, "-x", language_flag(kernel, unit),
                      lister.asked_for(kernel.source)});
  }
  // Further sources among the options are compiled on their own too.
  for (std::size_t at = command.size() - 1; at > 0; --at) {
    if (!is_source_file(command[at]) || command[at - 1] == "-include") continue;
    inputs.push_back({command[at]});
    command.erase(command.begin() + static_cast<std::ptrdiff_t>(at));
  }
  FilesRead files;
  const auto names_data = [&](const Path& file) {
    const std::string text = compiler.owns(file) ? "" : read_file(file);
    return text.find("incbin") != std::string::npos || text.find(".include") != std::string::npos;
  };
  for (const Names& input : inputs) {
    Names own = command;
    own.insert(own.end(), input.begin(), input.end());
    lister.add(files[0], own, {"-M", "-MG", "-MF", list});
    if (!std::ranges::any_of(files[0], names_data) && !names_data(input.back())) continue;
    if (compiler.is_clang()) own.emplace_back("-fno-integrated-as");
    lister.add(files[1], own,
               {"-c", "-Xassembler", "--MD", "-Xassembler", list, "-o", lister.folder / "object"});
  }
  if (!kernel.options.empty()) {
    lister.add(files[1], command,
               {"-shared", "-Xlinker", "--dependency-file=" + list.string(), "-o", lister.folder / "library",
                "-lm"});
  }
  for (std::vector<Path>& part : files)
    std::erase_if(part, [&](const Path& file) { return compiler.owns(file); });
  return files;
}

// So that a kernel has one hash on every device.
FilesRead files_of_all_targets(const Manifest& kernel, const Macros& macros, const std::string& cxx) {
  FilesRead all;
  for (const Compiler* compiler : Compiler::all_for(kernel, cxx)) {
    const FilesRead files = files_of_neon(kernel, macros, *compiler);
    for (std::size_t part = 0; part < all.size(); ++part)
      std::ranges::copy(files[part], std::back_inserter(all[part]));
  }
  return all;
}

bool text_names_all_files(const Manifest& kernel, const std::string& cxx) {
  const Source& source = kernel.source;
  // The last of a manifest's folders is fuselab's own.
  if (!source.self_contained || kernel.backend == Backend::opencl || source.folders.size() == 1)
    return source.self_contained;
  static Memo<std::pair<std::uint64_t, std::string>, bool> answers;
  return answers.get({source.serial, cxx}, [&] {
    return std::ranges::none_of(source.folders, [&](const Path& folder) {
      return std::ranges::any_of(Compiler::all_for(kernel, cxx),
                                 [&](const Compiler* compiler) { return compiler->is_shadowed_by(folder); });
    });
  });
}

}  // namespace

const Source& source_of_build(const Manifest& kernel, const Macros& macros, const std::string& cxx) {
  if (text_names_all_files(kernel, cxx)) return kernel.source;
  static Memo<std::tuple<std::uint64_t, std::string, Macros>, const Source*> by_macros;
  static Memo<std::pair<std::uint64_t, FilesRead>, Source> by_files;
  return *by_macros.get({kernel.source.serial, cxx, macros}, [&] {
    const FilesRead files = kernel.backend == Backend::opencl ? files_of_opencl(kernel, macros)
                                                              : files_of_all_targets(kernel, macros, cxx);
    return &by_files.get({kernel.source.serial, files}, [&] {
      Source source = kernel.source;
      // Further paths of a file matter only to an OpenCL driver, which is sent a copy under each.
      for (const Path& file : files[0]) {
        if (kernel.backend == Backend::opencl || !source.holds(file)) source.add_any(file);
      }
      for (const Path& file : files[1]) {
        if (!source.holds(file)) source.add_data(file);
      }
      return source;
    });
  });
}

std::string source_hash(const Variant& variant, const Case& c, const std::string& cxx) {
  const Manifest& kernel = *variant.kernel;
  if (text_names_all_files(kernel, cxx)) return kernel.hash;
  std::set<std::string> hashes;
  for (const InputKind kind : input_kinds(c.dtype)) {
    QuantizationFit fit(c, kind);
    if (const ResolvedCase* resolved = fit.for_variant(variant))
      hashes.insert(source_of_build(kernel, macros_for(Binding(variant, *resolved)), cxx).hash);
    // Only quantization makes the macros of one kind of input differ from another's.
    if (!is_quantized(c.dtype)) break;
  }
  hashes.erase(kernel.source.hash);
  return hashes.empty() ? kernel.hash : hash_text(kernel.hash + join({hashes.begin(), hashes.end()}, ""));
}

}  // namespace fuselab
