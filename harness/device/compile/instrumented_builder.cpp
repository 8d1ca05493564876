#include "harness/device/compile/instrumented_builder.h"

#include <fmt/format.h>

#include <regex>

#include "harness/device/compile/compiler.h"
#include "harness/device/compile/source_hash.h"

namespace fuselab {
namespace {

// From this release on, pointers have no type in Clang's IR, and x86-64 has half.
constexpr int kLeastOpenClClang = 15;
constexpr int kNewestClang = 24;
constexpr std::string_view kSynchronises = "synchronises";

struct HostClang {
  std::string program;
  std::string banner;
};

// PoCL's packages bring one along, under a name with its version.
const HostClang& host_clang() {
  static const HostClang found = [] {
    for (int version = kNewestClang; version >= kLeastOpenClClang - 1; --version) {
      const std::string program = version >= kLeastOpenClClang ? fmt::format("clang-{}", version) : "clang";
      try {
        const std::string banner = run_program({{program, "--version"}}, 60).output;
        std::smatch number;
        if (std::regex_search(banner, number, std::regex(R"(version (\d+))")) &&
            std::stoi(number[1]) >= kLeastOpenClClang)
          return HostClang{program, banner};
      } catch (const StartError&) {
        continue;
      }
    }
    return HostClang{};
  }();
  return found;
}

// The kernel's flavour of AddressSanitizer needs no runtime but the callbacks.
Names instrumentation_flags(bool is_clang, bool is_64_bit) {
  const std::uint64_t offset = protocol::shadow_offset(is_64_bit);
  Names flags{"-g1",
              "-w",
              "-fno-lto",
              "-fno-optimize-sibling-calls",
              "-fno-stack-protector",
              "-U_FORTIFY_SOURCE",
              "-fsanitize=kernel-address",
              "-fsanitize-coverage=trace-pc,trace-cmp"};
  Names settings{"asan-instrumentation-with-call-threshold=0", "asan-stack=1", "asan-globals=1"};
  if (is_clang) {
    flags.back() += ",bb,no-prune";
    settings.insert(settings.end(), {fmt::format("asan-mapping-offset={}", offset), "asan-opt-same-temp=0",
                                     "asan-opt-globals=0", "asan-max-inline-poisoning-size=1000000"});
  } else {
    flags.insert(flags.end(),
                 {fmt::format("-fasan-shadow-offset={:#x}", offset), "-fno-aggressive-loop-optimizations"});
  }
  for (const std::string& setting : settings)
    flags.insert(flags.end(), {is_clang ? "-mllvm" : "--param", (is_clang ? "-" : "") + setting});
  return flags;
}

// The driver's other options only choose how code is generated.
Names opencl_flags(const Manifest& kernel, const protocol::DeviceInfo& device) {
  std::string extensions = "-cl-ext=-all,+__opencl_c_images";
  for (const std::string& feature : device.features) {
    if (feature.starts_with("cl_")) extensions += ",+" + feature;
    // In OpenCL C 3.0, Clang wants these extensions together with the features of the same name.
    if (contains({"cl_khr_fp64", "cl_khr_3d_image_writes"}, feature))
      extensions += ",+__opencl_c_" + feature.substr(std::string_view("cl_khr_").size());
  }
  // C99 would give an `inline` function no code of its own.
  Names flags{"-fgnu89-inline", "-D__OPENCL_VERSION__=120", "-D__IMAGE_SUPPORT__=1", "-Xclang", extensions};
  static const std::regex kept("-[DU].*|-include|-cl-(std=.*|single-precision-constant|fast-relaxed-math)");
  for (std::size_t at = 0; at < kernel.options.size(); ++at) {
    const bool is_operand = at > 0 && contains({"-D", "-U", "-include"}, kernel.options[at - 1]);
    if (is_operand || std::regex_match(kernel.options[at], kept)) flags.push_back(kernel.options[at]);
  }
  return flags;
}

Names joined(Names first, const Names& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// One program's way through the compiler: to assembly, whose sites are tagged, and then to a library.
class InstrumentedBuild {
 public:
  InstrumentedBuild(const BuildSpec& spec, const Source& source, double timeout_seconds)
      : spec_(spec), timeout_seconds_(timeout_seconds) {
    const auto inside = [](const Path& path) { return "copy" / path.relative_path(); };
    for (std::size_t file = 0; file < source.files.size(); ++file)
      folder_.write(inside(source.files[file].path),
                    copy_text({site_file_name(file), source.files[file].text, ""}));
    for (const Path& folder : source.folders) first_.push_back("-I" + (folder_ / inside(folder)).string());
    for (const Path& unit : source.units) units_.push_back(folder_ / inside(unit));
    first_.insert(first_.end(), {"-include", folder_.write("head", macro_text(spec.macros))});
  }

  std::string for_host(const std::string& clang, const Names& flags) {
    Names command = joined(joined({clang, "-x", "cl", "-O0", "-fPIC"}, first_), flags);
    for (const Path& unit : units_) command.insert(command.end(), {"-include", unit});
    std::string ir =
        output_of(command, joined(instrumentation_flags(true, true), {"-S", "-emit-llvm", "/dev/null"}));
    ir = with_vector_accesses(ir) + aligned_variables(ir);
    for (const std::string& entry : spec_.entries) ir += entry_wrapper(ir, entry, "fuselab_call_" + entry);
    add_unit(output_of({clang, "-O0", "-fPIC", "-w", "-S"}, {folder_.write("kernel.ll", ir)}));
    Names builtins{"-x", "cl", "-O0", "-fPIC", "-w", folder_.write("builtins", builtins_for(ir))};
    std::ranges::copy_if(flags, std::back_inserter(builtins),
                         [](const std::string& flag) { return flag.starts_with("-cl-std="); });
    return link({clang}, "fuselab_call_", builtins);
  }

  std::string for_cpu(const Compiler& compiler, const CpuTarget& target) {
    const Manifest& kernel = *spec_.kernel;
    for (const Path& unit : units_) {
      Names command = compiler.command(kernel, first_, unit);
      std::erase_if(command, is_source_file);
      if (language_of(kernel, unit) == Language::assembly) {
        const std::string object = output_of(command, {"-c", "-x", language_flag(kernel, unit), unit});
        inputs_.push_back(folder_.write(fmt::format("{}.o", inputs_.size()), object));
      } else {
        add_unit(
            output_of(command, joined(instrumentation_flags(compiler.is_clang(), target.pointer_bytes == 8),
                                      {"-Og", "-S", "-x", language_flag(kernel, unit), unit})));
      }
    }
    inputs_.emplace_back("-Wl,--start-group");
    inputs_.insert(inputs_.end(), kernel.source.linked.begin(), kernel.source.linked.end());
    inputs_.emplace_back("-Wl,--end-group");
    // The linker searches an archive among the kernel's options only for what precedes it.
    const Names bare = compiler.command(kernel);
    return link({bare.front()}, "", joined({bare.begin() + 1, bare.end()}, first_));
  }

  bool synchronises_threads() const { return synchronises_threads_; }

 private:
  std::string output_of(const Names& command, const Names& more) const {
    const Finished finished =
        folder_.run(command, joined(more, {"-o", folder_ / "output"}), timeout_seconds_);
    if (finished.status == 0) return read_file(folder_ / "output");
    if (blames_the_machine(finished.output))
      throw DeviceError("this machine cannot build kernels: " + std::string(trim(finished.output)));
    throw NotInstrumented(
        fmt::format("{} does not build it with instrumentation\n{}", command.front(),
                    finished.status ? trim(finished.output).substr(0, 400) : "within the timeout"),
        !finished.status);
  }

  void add_unit(const std::string& assembly) {
    for (const char* mark : {"\tldxr", "\tldaxr", "\tldrex", "\tldar", "\tldadd", "\tcas", "\tswp",
                             "__aarch64_", "__atomic_", "pthread_", "__cxa_guard"})
      synchronises_threads_ |= assembly.find(mark) != std::string::npos;
    inputs_.push_back(folder_.write(fmt::format("{}.s", inputs_.size()), tag_sites(assembly, sites_)));
  }

  // The callbacks stay undefined, and the worker has them.
  std::string link(Names command, std::string_view entry_prefix, const Names& last) const {
    const std::string head = entry_addresses(spec_.entries, entry_prefix) + site_table_head(sites_.size());
    command.insert(command.end(), {"-shared", "-Wl,-Bsymbolic,--as-needed", folder_.write("head.s", head)});
    return with_sites(output_of(joined(joined(command, inputs_), last), {"-lm"}), sites_);
  }

  const BuildSpec& spec_;
  double timeout_seconds_;
  BuildFolder folder_;
  Names first_;
  std::vector<Path> units_;
  Names inputs_;
  std::vector<Site> sites_;
  bool synchronises_threads_ = false;
};

}  // namespace

std::string InstrumentedBuilder::identity() const {
  return device_.backend == Backend::opencl ? host_clang().banner : "";
}

InstrumentedProgram InstrumentedBuilder::build(const BuildSpec& spec) {
  const Manifest& kernel = *spec.kernel;
  const bool is_opencl = kernel.backend == Backend::opencl;
  const auto is_assembly = [&](const Path& unit) { return language_of(kernel, unit) == Language::assembly; };
  if (std::ranges::all_of(kernel.source.units, is_assembly))
    throw NotInstrumented("it has no source in C or C++");
  if (kernel.vector_mode == VectorMode::streaming) throw NotInstrumented("it runs in streaming mode");

  if (is_opencl && host_clang().program.empty())
    throw NotInstrumented(
        fmt::format("Clang {} or later is not installed (apt-get install clang)", kLeastOpenClClang));

  const std::string cxx = is_opencl ? "" : cxx_;
  const Source& source = source_of_build(kernel, spec.macros, cxx);
  const Compiler* compiler = is_opencl ? nullptr : &Compiler::named(cxx_, *device_.target);
  const Names flags = is_opencl ? opencl_flags(kernel, device_.info) : compiler->command(kernel);
  Names parts{
      "instrumented",         program_hash(),          is_opencl ? host_clang().banner : compiler->identity(),
      join(flags, " "),       join(spec.entries, " "), source.hash,
      macro_text(spec.macros)};
  for (const SourceFile& file : source.files) parts.push_back(file.path);
  const std::string key = hash_text(join(parts, "\n"));

  std::optional<Program> program = cache_.find(key);
  if (!program) {
    InstrumentedBuild job(spec, source, timeout_seconds_);
    const std::string library =
        is_opencl ? job.for_host(host_clang().program, flags) : job.for_cpu(*compiler, *device_.target);
    program = Program{std::make_shared<const Binary>(Binary{hash_text(library), as_bytes(library)}),
                      "",
                      {std::string(job.synchronises_threads() && !is_opencl ? kSynchronises : "-")},
                      {}};
    cache_.store(*program->binary);
    cache_.store(key, *program, {});
  }
  return {program->binary, &source, sites_of(as_text(program->binary->bytes)),
          contains(program->signatures, kSynchronises)};
}

}  // namespace fuselab
