#include <fmt/format.h>

#include <utility>

#include "harness/device/compile/compiler.h"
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
  std::string letters;
  char letter = signature::kUnknown;
  for (const std::string_view token : tokens_of(list)) {
    if (token == "(") return std::string(signature::kAnything);
    if (token == ",") letters += std::exchange(letter, signature::kUnknown);
    if (token == "*") letter = signature::kPointer;
    if (letter != signature::kUnknown) continue;
    if (token == "float" || token == "float32_t") letter = signature::kFloat;
    if (token == "double" || token == "float16_t" || token == "__fp16") letter = signature::kOther;
    if (contains({"int", "char", "size_t", "ptrdiff_t", "int32_t", "uint32_t", "int64_t", "uint64_t"}, token))
      letter = signature::kInteger;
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
  NeonBuild(const Compiler& compiler, const Manifest& kernel, double timeout_seconds)
      : compiler_(compiler), kernel_(kernel), timeout_seconds_(timeout_seconds), main_(kernel.source.path) {}

  // Builds from the files as they were when they were hashed.
  void use_copy(const Source& source) {
    const auto inside = [](const Path& path) { return "copy" / path.relative_path(); };
    for (const SourceFile& file : source.files) folder_.write(inside(file.path), copy_text(file));
    for (const Path& folder : source.folders) first_.push_back("-I" + (folder_ / inside(folder)).string());
    main_ = folder_ / inside(source.path);
  }

  Compiled run(std::span<const Macros> builds) {
    NeonBatch batch(kernel_);
    std::vector<std::size_t> members;
    for (std::size_t position = 0; builds.size() > 1 && position < builds.size(); ++position) {
      const Finished finished = from_source(builds[position], {"-E", "-o", folder_ / "text"}, "");
      if (finished.status == 0 && batch.add(read_file(folder_ / "text"))) members.push_back(position);
      if (members.empty()) break;
    }
    if (members.size() <= 1) members = {0};
    Finished finished = members.size() > 1 ? from_batch(batch) : alone(builds.front());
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
    const std::string listed = lists_prototypes() ? read_file(folder_ / "prototypes") : "";
    protocol::Built built{as_bytes(binary), {}};
    for (const std::string& entry : entries_of(kernel_, members.size())) {
      built.signatures.push_back(lists_prototypes() ? signature_from_prototypes(listed, entry)
                                                    : signature_from_binary(binary, entry));
    }
    return {built, members, {read_.begin(), read_.end()}};
  }

 private:
  bool is_cpp() const { return language_of(kernel_) == Language::cpp; }
  // An -include would reach further sources among the options too.
  bool takes_signatures() const { return is_cpp() && std::ranges::none_of(kernel_.options, is_source_file); }
  bool lists_prototypes() const { return language_of(kernel_) == Language::c && !compiler_.is_clang(); }

  Names link_flags() const {
    // Symbols bind inside the library, so that a kernel named like a C function still calls its own.
    Names flags{"-shared", "-Wl,--no-undefined,-Bsymbolic,--as-needed", "-o", folder_ / "kernel.so"};
    if (lists_prototypes()) flags.insert(flags.end(), {"-aux-info", folder_ / "prototypes"});
    return flags;
  }

  // The input comes before the kernel's flags, since the linker searches an archive only for what precedes
  // it.
  Finished from_source(const Macros& macros, Names flags, const std::string& tail) {
    flags.insert(flags.end(), first_.begin(), first_.end());
    if (takes_signatures())
      flags.insert(flags.end(), {"-include", folder_.write("fuselab-templates", kSignatureTemplates)});
    flags.insert(flags.end(),
                 {"-include", folder_.write("head", macro_text(macros)), "-MD", "-MF", folder_ / "list", "-x",
                  language_flag(kernel_), tail.empty() ? main_ : folder_.write("tail", tail), "-x", "none"});
    Names last{"-lm"};
    if (!tail.empty()) last.insert(last.end(), {"-include", main_});
    const Finished finished = folder_.run(compiler_.command(kernel_, flags), last, timeout_seconds_);
    for (const Path& file : folder_.listed_in("list")) read_.insert(file);
    return finished;
  }

  Finished from_batch(const NeonBatch& batch) const {
    Names flags = link_flags();
    flags.insert(flags.end(),
                 {"-x", is_cpp() ? "c++-cpp-output" : "cpp-output", folder_.write("batch", batch.text())});
    return folder_.run(compiler_.command(kernel_, flags), {"-lm"}, timeout_seconds_);
  }

  Finished alone(const Macros& macros) {
    std::string tail;
    for (const std::string& entry : takes_signatures() ? entries_of(kernel_) : Names{})
      tail += replaced(signature_text(entry), "# 1", "#line 1");
    const Finished finished = from_source(macros, link_flags(), tail);
    // An entry that cannot be named at file scope, as one inside a namespace, goes without a signature.
    const bool lacks_entry =
        finished.status > 0 && finished.output.find("fuselab-signature:1:") != std::string::npos;
    return lacks_entry ? from_source(macros, link_flags(), "") : finished;
  }

  const Compiler& compiler_;
  const Manifest& kernel_;
  double timeout_seconds_;
  BuildFolder folder_;
  Path main_;
  Names first_;
  std::set<std::string> read_;
};

class NeonToolchain final : public Toolchain {
 public:
  NeonToolchain(const std::string& cxx, Backend backend)
      : cxx_(cxx), compiler_(Compiler::named(cxx, backend)) {}

  std::string version() const override { return compiler_.version(); }
  std::string identity(const Manifest& kernel) const override {
    return compiler_.identity() + join(compiler_.command(kernel), "\n");
  }
  const Source& source(const Manifest& kernel, const Macros& macros) const override {
    return source_of_build(kernel, macros, cxx_);
  }

  Compiled compile(const Manifest& kernel, std::span<const Macros> builds, Worker& worker) const override {
    const Source& files = source(kernel, builds.front());
    // A batch would not show which warnings a build has alone.
    const auto is_strict = [](const std::string& flag) {
      return flag.starts_with("-Werror") || flag == "-pedantic-errors";
    };
    if (!kernel.source.self_contained || language_of(kernel) == Language::assembly ||
        std::ranges::any_of(kernel.options, is_strict))
      builds = builds.first(1);
    const auto build = [&](bool from_copy) {
      NeonBuild job(compiler_, kernel, worker.timeout_seconds());
      if (from_copy) job.use_copy(files);
      Compiled compiled = job.run(builds);
      std::erase_if(compiled.system_files, [&](const std::string& file) { return files.holds(file); });
      return compiled;
    };
    if (changed_file(files) == nullptr) {
      Compiled compiled = build(false);
      if (changed_file(files) == nullptr) return compiled;
    }
    if (const SourceFile* changed = changed_file(files); changed != nullptr && !kernel.source.self_contained)
      throw DeviceError(changed->path.string() + " has changed during the run; go on with --resume");
    return build(true);
  }

 private:
  std::string cxx_;
  const Compiler& compiler_;
};

}  // namespace

std::unique_ptr<Toolchain> neon_toolchain(const std::string& compiler, Backend backend) {
  return std::make_unique<NeonToolchain>(compiler, backend);
}

}  // namespace fuselab
