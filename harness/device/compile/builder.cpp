#include "harness/device/compile/builder.h"

#include <fmt/format.h>

#include <regex>

#include "harness/device/compile/program_text.h"
#include "harness/device/protocol/signature.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

constexpr std::int64_t kLargestBatch = 12;

// Whether the compiler has found a fault at some line of the source, as no trouble of its own would make it.
bool points_at_source(const std::string& log) {
  static const std::regex place(R"(:\d+:\d+: (fatal )?error|^error: .*:\d+:\d+: |undefined reference)");
  return !blames_the_machine(log) && std::ranges::any_of(split_lines(log), [](const std::string& line) {
    return std::regex_search(line.substr(0, 1000), place);
  });
}

Manifest control_kernel(Backend backend) {
  Manifest kernel;
  kernel.backend = backend;
  kernel.source.path = "/fuselab/control.c";
  kernel.source.units = {kernel.source.path};
  kernel.source.files = {{kernel.source.path,
                          backend == Backend::opencl
                              ? "kernel void control(global int* dst) { *dst = 1; }"
                              : "#include <stdint.h>\nvoid control(int32_t* dst) { *dst = 1; }",
                          ""}};
  return kernel;
}

}  // namespace

std::string Builder::cache_key(const BuildSpec& spec, bool alone) const {
  const Manifest& kernel = *spec.kernel;
  const Source& source = toolchain_->source(kernel, spec.macros);
  Names parts{toolchain_->identity(kernel), join(spec.entries, " "), source.hash, macro_text(spec.macros),
              alone ? "alone" : "batch"};
  for (const SourceFile& file : source.files) parts.push_back(file.path);
  parts.insert(parts.end(), source.units.begin(), source.units.end());
  return hash_text(join(parts, "\n"));
}

Program Builder::remember(const BuildSpec& spec, const Program& program) {
  const std::scoped_lock lock(mutex_);
  const auto insert = [&](const BuildSpec& key) {
    const auto entry = programs_.insert_or_assign(key, program).first;
    entry->second.spec = &entry->first;
    return entry->second;
  };
  if (program.alone()) insert({*spec.kernel, spec.entries, spec.macros, !spec.alone});
  return insert(spec);
}

std::optional<Program> Builder::find(const BuildSpec& spec) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = programs_.find(spec); found != programs_.end()) return found->second;
  }
  std::optional<Program> cached = cache_.find(cache_key(spec, true));
  if (!cached && !spec.alone) cached = cache_.find(cache_key(spec, false));
  return cached ? std::optional(remember(spec, *cached)) : std::nullopt;
}

std::string Builder::fingerprint(const BuildSpec& spec) {
  const std::optional<Program> program = find(spec);
  return program && program->binary ? hash_text(cache_key(spec, true) + program->stamp) : "";
}

void Builder::require_working_device(Backend backend, Worker& worker) {
  using namespace protocol;
  const Macros none;
  const Compiled compiled = toolchain_->compile(control_kernel(backend), {"control"}, {&none, 1}, worker);
  if (const auto* failed = std::get_if<BuildFailure>(&compiled.outcome)) {
    if (failed->timed_out) return;
    throw DeviceError("even a trivial kernel does not build: " + std::string(trim(failed->log)));
  }
  Launch launch{"control", {Buffer{}}, {}, {{"control", {{Argument{.buffer = 0}}}, {1}, {}}}};
  launch.buffers[0].bytes = sizeof(std::int32_t);
  const Check check{.launch = std::make_shared<const Launch>(launch), .unguarded = true};
  const Reply reply = worker.persist([&] {
    Reply loaded = worker.load("control", std::get<Built>(compiled.outcome).binary);
    return std::holds_alternative<Done>(loaded) ? worker.ask(check) : loaded;
  });
  const auto* died = std::get_if<Died>(&reply);
  if (const auto* refused = std::get_if<Refused>(&reply))
    throw DeviceError("even a trivial kernel does not run: " + refused->message);
  if (died != nullptr && died->cause != Death::timeout)
    throw DeviceError(
        fmt::format("even a trivial kernel {}: {}", describe(*died, 0), trim(worker.printed())));
}

Compiled Builder::compile_alone(const BuildSpec& spec, Worker& worker) {
  const auto compile = [&] {
    return toolchain_->compile(*spec.kernel, spec.entries, {&spec.macros, 1}, worker);
  };
  Compiled compiled = compile();
  const auto* failure = std::get_if<BuildFailure>(&compiled.outcome);
  if (failure == nullptr || failure->timed_out || (has_built_ && points_at_source(failure->log)))
    return compiled;
  Worker::CleanState clean(worker);
  if (!points_at_source(failure->log)) compiled = compile();
  if (failure = std::get_if<BuildFailure>(&compiled.outcome); failure == nullptr) {
    clean.blame_cache();
  } else if (blames_the_machine(failure->log)) {
    throw DeviceError("this machine cannot build kernels: " + std::string(trim(failure->log)));
  } else {
    require_working_device(spec.kernel->backend, worker);
    has_built_ = true;
  }
  return compiled;
}

std::vector<Builder::Batch> Builder::build(const Batch& batch, Worker& worker) {
  const Manifest& kernel = *batch.front()->kernel;
  std::vector<Macros> builds;
  for (const BuildSpec* spec : batch) builds.push_back(spec->macros);
  Compiled compiled = batch.size() == 1 ? compile_alone(*batch.front(), worker)
                                        : toolchain_->compile(kernel, batch.front()->entries, builds, worker);
  auto* built = std::get_if<protocol::Built>(&compiled.outcome);
  if (batch.size() == 1 && built == nullptr) {
    remember(*batch.front(), {nullptr, "", {}, std::get<BuildFailure>(compiled.outcome)});
    return {};
  }
  // A batch that fails says nothing about any one of its builds.
  const std::size_t count = compiled.members.size();
  const bool has_failed = built == nullptr || (count > 1 && contains(built->signatures, signature::kMissing));
  std::vector<Batch> left;
  for (std::size_t position = 0; position < batch.size(); ++position) {
    if (!has_failed && std::ranges::binary_search(compiled.members, position)) continue;
    (has_failed || count == 1 || left.empty() ? left.emplace_back() : left.back()).push_back(batch[position]);
  }
  if (has_failed) return left;

  has_built_ = true;
  const auto binary =
      std::make_shared<const Binary>(Binary{hash_text(as_text(built->binary)), std::move(built->binary)});
  cache_.store(*binary);
  const std::ptrdiff_t entries = std::ssize(batch.front()->entries);
  auto signatures = built->signatures.begin();
  for (std::size_t position = 0; position < count; ++position, signatures += entries) {
    const BuildSpec& spec = *batch[compiled.members[position]];
    Program program{binary, entry_suffix(position, count), {signatures, signatures + entries}, {}};
    cache_.store(cache_key(spec, program.alone()), program, compiled.system_files);
    remember(spec, program);
  }
  return left;
}

void Builder::build_all(const std::set<BuildSpec>& specs, std::size_t lanes, const WorkerOf& worker_of,
                        const std::function<void(double)>& report) {
  Batch missing;
  for (const BuildSpec& spec : specs) {
    if (!find(spec)) missing.push_back(&spec);
  }
  if (missing.empty()) return report(1);
  // An equal number of batches for each lane.
  const std::int64_t per_lane = ceil_div(std::ssize(missing), static_cast<std::int64_t>(lanes));
  const auto size = static_cast<std::size_t>(ceil_div(per_lane, ceil_div(per_lane, kLargestBatch)));
  std::vector<Batch> batches;
  for (const BuildSpec* spec : missing) {
    const bool joins =
        !batches.empty() && batches.back().size() < size && batches.back().front()->kernel == spec->kernel &&
        batches.back().front()->entries == spec->entries && !spec->alone && !batches.back().front()->alone;
    (joins ? batches.back() : batches.emplace_back()).push_back(spec);
  }
  while (!batches.empty()) {
    std::vector<Batch> again;
    in_parallel(batches.size(), lanes, [&](std::size_t index, std::size_t lane) {
      const std::vector<Batch> left = build(batches[index], worker_of(lane));
      std::size_t done = batches[index].size();
      for (const Batch& batch : left) done -= batch.size();
      report(static_cast<double>(done) / static_cast<double>(missing.size()));
      const std::scoped_lock lock(mutex_);
      again.insert(again.end(), left.begin(), left.end());
    });
    batches = std::move(again);
  }
}

Program Builder::program(const BuildSpec& spec, Worker& worker) {
  const std::optional<Program> known = find(spec);
  return known ? *known : rebuild(spec, worker);
}

Program Builder::rebuild(const BuildSpec& spec, Worker& worker) {
  build({&spec}, worker);
  return find(spec).value();
}

}  // namespace fuselab
