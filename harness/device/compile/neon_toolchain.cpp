#include <fmt/format.h>

#include <utility>

#include "harness/device/compile/program_text.h"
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

class NeonToolchain final : public Toolchain {
 public:
  explicit NeonToolchain(std::string compiler) : compiler_(std::move(compiler)) {
    try {
      banner_ = run_program({{compiler_, "--version"}, {{"LC_ALL", "C"}}}, 60).output;
      const std::string target = run_program({{compiler_, "-dumpmachine"}}, 60).output;
      if (!is_clang() && !target.starts_with("aarch64"))
        throw StartError(fmt::format("{} builds for {}, not AArch64", compiler_, trim(target)));
    } catch (const StartError& error) {
      throw DeviceError(fmt::format("{}. Install a compiler with apt-get install {}, or name one with --cxx",
                                    error.what(), kHostIsAArch64 ? "g++" : "g++-aarch64-linux-gnu"));
    }
  }

  std::string version() const override { return banner_.substr(0, banner_.find('\n')); }
  std::string identity(const Manifest& kernel) const override {
    return banner_ + join(command(kernel), "\n");
  }

  Compiled compile(const Manifest& kernel, const std::string& text, const Names& entries,
                   Worker& worker) const override {
    const TemporaryFolder folder;
    const Path prototypes = folder.path() / "prototypes";
    write_file(folder.path() / "kernel", text, false);
    Names arguments = command(kernel);
    const bool lists_prototypes = language_of(kernel) == Language::c && !is_clang();
    if (lists_prototypes) arguments.insert(arguments.end(), {"-aux-info", prototypes});
    arguments.insert(arguments.end(), {folder.path() / "kernel", "-o", folder.path() / "kernel.so", "-lm"});
    const auto run = [&] {
      return run_program({arguments, {{"LC_ALL", "C"}, {"TMPDIR", folder.path()}}}, worker.timeout_seconds());
    };
    Finished finished = run();
    // An entry that cannot be named at file scope, as one inside a namespace, goes without a signature.
    if (finished.status > 0 && finished.output.find("fuselab:1:") != std::string::npos) {
      arguments.emplace_back("-DFUSELAB_NO_SIGNATURES");
      finished = run();
    }
    if (!finished.status)
      return BuildFailure{
          fmt::format("the compiler did not finish within the timeout of {} s", worker.timeout_seconds()),
          true};
    if (*finished.status != 0) return BuildFailure{finished.output};

    const std::string binary = read_file(folder.path() / "kernel.so");
    const std::string listed = lists_prototypes ? read_file(prototypes) : "";
    protocol::Built built{as_bytes(binary), {}};
    for (const std::string& entry : entries) {
      built.signatures.push_back(lists_prototypes ? signature_from_prototypes(listed, entry)
                                                  : signature_from_binary(binary, entry));
    }
    return built;
  }

 private:
  bool is_clang() const { return banner_.find("clang") != std::string::npos; }

  Names command(const Manifest& kernel) const {
    std::string architecture = kernel.features.empty() ? "-march=armv8-a" : "-march=armv8.2-a";
    for (const std::string& feature : kernel.features) architecture += "+" + feature;
    // Symbols bind inside the library, so that a kernel named like a C function still calls its own.
    Names arguments{compiler_, architecture, "-O2",
                    "-fPIC",   "-shared",    "-Wl,--no-undefined,-Bsymbolic,--as-needed"};
    if (is_clang()) arguments.emplace_back("--target=aarch64-linux-gnu");
    const Language language = language_of(kernel);
    if (language == Language::cpp) arguments.emplace_back("-std=gnu++20");
    arguments.insert(arguments.end(), kernel.options.begin(), kernel.options.end());
    if (!kernel.source.self_contained) {
      arguments.push_back("-I" + kernel.source.path.parent_path().string());
      for (const Path& folder : kernel.include_folders) arguments.push_back("-I" + folder.string());
    }
    arguments.insert(arguments.end(), {"-x", language == Language::c     ? "c"
                                             : language == Language::cpp ? "c++"
                                                                         : "assembler-with-cpp"});
    return arguments;
  }

  std::string compiler_;
  std::string banner_;
};

}  // namespace

std::unique_ptr<Toolchain> neon_toolchain(const std::string& compiler) {
  return std::make_unique<NeonToolchain>(!compiler.empty() ? compiler
                                         : kHostIsAArch64  ? "g++"
                                                           : "aarch64-linux-gnu-g++");
}

}  // namespace fuselab
