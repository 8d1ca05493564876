#include <fmt/format.h>

#include <regex>
#include <utility>

#include "harness/device/compile/compiler.h"
#include "harness/device/compile/feature_traps.h"
#include "harness/device/compile/neon_batch.h"
#include "harness/device/compile/source_hash.h"
#include "harness/device/compile/toolchain.h"
#include "harness/device/protocol/signature.h"

namespace fuselab {
namespace {

// GCC's -aux-info lists each C function as: extern void name (const float *src, int n); /* ...
std::string signature_from_prototypes(const std::string& prototypes, const std::string& entry) {
  const std::size_t start = prototypes.rfind(" " + entry + " (");
  if (start == std::string::npos) return std::string(signature::kAnything);
  const std::size_t begin = start + entry.size() + 3;
  const std::string list = prototypes.substr(begin, prototypes.find(");", begin) - begin) + ",";
  if (list == "void,") return "";
  // A declaration without a prototype.
  if (list.starts_with("/*")) return std::string(signature::kAnything);
  std::string letters;
  char letter = signature::kUnknown;
  for (const std::string_view token : tokens_of(list)) {
    if (token == "(") return std::string(signature::kAnything);
    if (token == ",") letters += std::exchange(letter, signature::kUnknown);
    if (token == "*") letter = signature::kPointer;
    if (token == "long" && letter == signature::kInteger) letter = 'L';
    if (letter != signature::kUnknown) continue;
    if (token == "float" || token == "float32_t") letter = 'f';
    if (token == "double") letter = 'd';
    if (token == "struct" || token == "union") letter = signature::kStruct;
    if (contains({"float16_t", "__fp16", "_Float16"}, token)) letter = 'h';
    if (contains({"char", "_Bool", "int8_t", "uint8_t"}, token)) letter = 'c';
    if (contains({"short", "int16_t", "uint16_t"}, token)) letter = 's';
    if (contains({"int", "int32_t", "uint32_t"}, token)) letter = 'i';
    if (contains({"int64_t", "uint64_t"}, token)) letter = 'L';
    if (contains({"long", "size_t", "ssize_t", "ptrdiff_t", "intptr_t", "uintptr_t"}, token))
      letter = signature::kInteger;
    static const std::regex vector(R"((u?int|float)\d+x\d+_t)");
    if (std::regex_match(token.begin(), token.end(), vector)) letter = signature::kVector;
  }
  return letters;
}

std::string signature_from_binary(const std::string& binary, const std::string& entry) {
  const std::string mark = fmt::format("{}{}:", kSignatureMark, entry);
  const std::size_t start = binary.find(mark);
  return start == std::string::npos ? std::string(signature::kAnything)
                                    : std::string(binary.c_str() + start + mark.size());
}

// The first of the files that is no longer as it was read.
const SourceFile* changed_file(const Source& source) {
  const auto found = std::ranges::find_if(source.files, [](const SourceFile& file) {
    std::error_code ignored;
    return !std::filesystem::is_regular_file(file.path, ignored) ||
           hash_text(read_file(file.path)) != file.digest;
  });
  return found != source.files.end() ? &*found : nullptr;
}

// The linker calls none of its findings an error, and ends with one that says nothing.
std::string with_linker_errors(const std::string& log) {
  Names lines = split_lines(log);
  std::erase_if(lines, [](const std::string& line) {
    return line.find("error: ld returned") != std::string::npos ||
           line.find("error: linker command failed") != std::string::npos;
  });
  std::string text = join(lines, "\n");
  for (const std::string finding : {": undefined reference to", ": multiple definition of", ": cannot find "})
    text = replaced(text, finding, fmt::format(": error{}", finding));
  return text;
}

// One program's way through the compiler.
class NeonBuild {
 public:
  NeonBuild(const Compiler& compiler, const Manifest& kernel, const Names& entries, double timeout_seconds)
      : compiler_(compiler),
        kernel_(kernel),
        entries_(entries),
        timeout_seconds_(timeout_seconds),
        units_(kernel.source.units) {}

  // Builds from the files as they were when they were hashed.
  void use_copy(const Source& source) {
    const auto inside = [](const Path& path) { return "copy" / path.relative_path(); };
    for (const SourceFile& file : source.files) folder_.write(inside(file.path), copy_text(file));
    for (const Path& folder : source.folders) first_.push_back("-I" + (folder_ / inside(folder)).string());
    for (Path& unit : units_) unit = folder_ / inside(unit);
  }

  Compiled run(std::span<const Macros> builds) {
    NeonBatch batch(kernel_, entries_);
    std::vector<std::size_t> members;
    for (std::size_t position = 0; builds.size() > 1 && position < builds.size(); ++position) {
      const Finished finished = from_source(units_[0], builds[position], {"-E", "-o", folder_ / "text"}, "");
      if (finished.status == 0 && batch.add(read_file(folder_ / "text"))) members.push_back(position);
      if (members.empty()) break;
    }
    if (members.size() <= 1) members = {0};
    const Names entries = entries_of(entries_, members.size());
    Finished finished = members.size() > 1 ? from_batch(batch, entries) : alone(builds.front());
    protocol::Built built;
    for (const std::string& entry : entries) {
      const bool is_undefined =
          finished.output.find("undefined reference to `" + entry + "'") != std::string::npos;
      built.signatures.emplace_back(is_undefined ? signature::kMissing : signature::kAnything);
    }
    if (contains(built.signatures, signature::kMissing))
      return {built, members, {read_.begin(), read_.end()}};
    if (!finished.status) {
      return {
          BuildFailure{
              fmt::format("the compiler did not finish within the timeout of {} s", timeout_seconds_), true},
          members};
    }
    if (*finished.status >= 128)
      finished.output += fmt::format("\nthe compiler was terminated with signal {}", *finished.status - 128);
    if (*finished.status != 0) return {BuildFailure{with_linker_errors(finished.output)}, members};
    if (!std::filesystem::exists(folder_ / "kernel.so"))
      return {BuildFailure{"the compiler wrote no library"}, members};
    const std::string binary = read_file(folder_ / "kernel.so");
    // Each build's static objects would be constructed whenever any is loaded.
    if (members.size() > 1 && binary.find("_GLOBAL__sub_I") != std::string::npos)
      return {BuildFailure{}, members};
    built.binary = as_bytes(with_feature_traps(binary, kernel_));
    std::ranges::transform(entries, built.signatures.begin(), [&](const std::string& entry) {
      const std::string letters = signature_from_binary(binary, entry);
      return letters != signature::kAnything ? letters : signature_from_prototypes(prototypes_, entry);
    });
    return {built, members, {read_.begin(), read_.end()}};
  }

 private:
  bool is_cpp(const Path& unit) const { return language_of(kernel_, unit) == Language::cpp; }
  // An -include would reach further sources among the options too.
  bool takes_signatures(const Path& unit) const {
    return is_cpp(unit) && std::ranges::none_of(kernel_.options, is_source_file);
  }

  // These come after the source and before the kernel's flags, since the linker searches an archive only for
  // what precedes it.
  Names link_flags(const Names& entries) const {
    // Symbols bind inside the library, so that a kernel named like a C function still calls its own.
    Names flags{"-shared",
                "-Wl,--no-undefined,-Bsymbolic,--as-needed",
                "-o",
                folder_ / "kernel.so",
                "-x",
                "assembler",
                folder_.write("addresses", entry_addresses(entries)),
                "-x",
                "none",
                "-Wl,--start-group"};
    flags.insert(flags.end(), objects_.begin(), objects_.end());
    flags.insert(flags.end(), kernel_.source.linked.begin(), kernel_.source.linked.end());
    flags.emplace_back("-Wl,--end-group");
    std::ranges::copy(compiler_.support_files(kernel_), std::back_inserter(flags));
    return flags;
  }

  Finished run_compiler(const Path& unit, const Names& flags, Names last) {
    if (language_of(kernel_, unit) == Language::c && !compiler_.is_clang())
      last.insert(last.end(), {"-aux-info", folder_ / "prototypes"});
    Names command = compiler_.command(kernel_, flags, unit);
    // Sources among the options are compiled along with the first.
    for (const std::string& word : contains(flags, "-c") ? kernel_.options : Names{}) {
      if (is_source_file(word)) std::erase(command, word);
    }
    const Finished finished = folder_.run(command, last, timeout_seconds_);
    if (std::filesystem::exists(folder_ / "prototypes")) prototypes_ += read_file(folder_ / "prototypes");
    return finished;
  }

  Finished from_source(const Path& unit, const Macros& macros, const Names& output, const std::string& tail) {
    Names flags = first_;
    if (takes_signatures(unit))
      flags.insert(flags.end(), {"-include", folder_.write("fuselab-templates", kSignatureTemplates)});
    flags.insert(flags.end(), {"-include", folder_.write("head", macro_text(macros)), "-MD", "-MF",
                               folder_ / "list", "-x", language_flag(kernel_, unit),
                               tail.empty() ? unit : folder_.write("tail", tail), "-x", "none"});
    flags.insert(flags.end(), output.begin(), output.end());
    Names last{"-lm"};
    if (!tail.empty()) last.insert(last.end(), {"-include", unit});
    const Finished finished = run_compiler(unit, flags, last);
    for (const Path& file : folder_.listed_in("list")) read_.insert(file);
    return finished;
  }

  Finished from_batch(const NeonBatch& batch, const Names& entries) {
    Names flags{"-x", is_cpp(units_[0]) ? "c++-cpp-output" : "cpp-output",
                folder_.write("batch", batch.text())};
    std::ranges::copy(link_flags(entries), std::back_inserter(flags));
    return run_compiler(units_[0], flags, {"-lm"});
  }

  // An entry that this source cannot name at file scope, as one inside a namespace, gets no signature here.
  Finished with_signatures(const Path& unit, const Macros& macros, const Names& output) {
    for (Names named = takes_signatures(unit) ? entries_ : Names{};;) {
      std::string tail;
      for (const std::string& entry : named) tail += replaced(signature_text(entry), "# 1", "#line 1");
      const Finished finished = from_source(unit, macros, output, tail);
      const auto is_lacking = [&](const std::string& entry) {
        return finished.output.find("fuselab-signature-" + entry + ":1:") != std::string::npos;
      };
      if (finished.status.value_or(0) == 0 || std::erase_if(named, is_lacking) == 0) return finished;
    }
  }

  // The first source is compiled last, in the command that links.
  Finished alone(const Macros& macros) {
    if (units_.empty()) return run_compiler({}, link_flags(entries_), {"-lm"});
    for (const Path& unit : std::span(units_).subspan(1)) {
      objects_.push_back(folder_ / fmt::format("{}-{}.o", objects_.size(), unit.stem().string()));
      if (Finished finished = with_signatures(unit, macros, {"-c", "-o", objects_.back()});
          finished.status != 0)
        return finished;
    }
    return with_signatures(units_[0], macros, link_flags(entries_));
  }

  const Compiler& compiler_;
  const Manifest& kernel_;
  const Names& entries_;
  double timeout_seconds_;
  BuildFolder folder_;
  std::vector<Path> units_;
  Names objects_;
  Names first_;
  std::string prototypes_;
  std::set<std::string> read_;
};

class NeonToolchain final : public Toolchain {
 public:
  NeonToolchain(const std::string& cxx, const Device& device)
      : cxx_(cxx),
        compiler_(Compiler::named(cxx, *device.target)),
        has_sme_(!device.missing_feature({"sme"})) {}

  std::string version() const override {
    const Compiler* clang = has_sme_ ? compiler_.stand_in() : nullptr;
    return compiler_.version() + (clang != nullptr ? "; for SME, " + clang->version() : "");
  }
  std::string identity(const Manifest& kernel) const override {
    const Compiler& compiler = compiler_.for_kernel(kernel);
    // The features decide which instructions become traps.
    return fmt::format("{}{}\nfeatures: {}", compiler.identity(), join(compiler.command(kernel), "\n"),
                       join(kernel.features, " "));
  }
  const Source& source(const Manifest& kernel, const Macros& macros) const override {
    return source_of_build(kernel, macros, cxx_);
  }

  Compiled compile(const Manifest& kernel, const Names& entries, std::span<const Macros> builds,
                   Worker& worker) const override {
    const Source& files = source(kernel, builds.front());
    const bool can_be_copied = kernel.source.self_contained && files.linked.empty();
    // A batch would not show which warnings a build has alone.
    const auto is_strict = [](const std::string& flag) {
      return flag.starts_with("-Werror") || flag == "-pedantic-errors";
    };
    if (!can_be_copied || files.units.size() > 1 || language_of(kernel) == Language::assembly ||
        std::ranges::any_of(kernel.options, is_strict))
      builds = builds.first(1);
    const auto build = [&](bool from_copy) {
      NeonBuild job(compiler_.for_kernel(kernel), kernel, entries, worker.timeout_seconds());
      if (from_copy) job.use_copy(files);
      Compiled compiled = job.run(builds);
      std::erase_if(compiled.system_files, [&](const std::string& file) { return files.holds(file); });
      return compiled;
    };
    if (changed_file(files) == nullptr) {
      Compiled compiled = build(false);
      if (changed_file(files) == nullptr) return compiled;
    }
    if (const SourceFile* changed = changed_file(files); changed != nullptr && !can_be_copied)
      throw DeviceError(changed->path.string() + " has changed during the run; go on with --resume");
    return build(true);
  }

 private:
  std::string cxx_;
  const Compiler& compiler_;
  bool has_sme_;
};

}  // namespace

std::unique_ptr<Toolchain> neon_toolchain(const std::string& compiler, const Device& device) {
  return std::make_unique<NeonToolchain>(compiler, device);
}

}  // namespace fuselab
