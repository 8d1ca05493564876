#include "harness/gate/verdict_cache.h"

#include <fmt/ranges.h>

namespace fuselab {
namespace {

struct KeptBuild {
  Names entries{};
  Macros macros{};
  bool alone = false;
  std::string fingerprint{};

  static void fields(auto& self, auto& io) {
    io("entries", self.entries);
    io("macros", self.macros);
    io("alone", self.alone);
    io("fingerprint", self.fingerprint);
  }
};

struct KeptVerdict {
  Result result{};
  bool alone = false;
  std::vector<KeptBuild> builds{};

  static void fields(auto& self, auto& io) {
    io("result", self.result, Key::required);
    io("alone", self.alone);
    io("builds", self.builds);
  }
};

std::string own_identity(const Device& device) {
  const Path worker =
      program_folder() / (device.target != nullptr ? device.target->worker : "fuselab-worker");
  return program_hash() + (std::filesystem::exists(worker) ? hash_text(read_file(worker)) : "");
}

}  // namespace

std::string case_identity(const Case& c) {
  std::string text = case_json(c).dump();
  for (const auto& [name, file] : c.inputs) text += file.content_hash;
  return text;
}

std::string device_identity(const Device& device) {
  const protocol::DeviceInfo& info = device.info;
  // Memory decides which probes are left out. Drivers give a little more or less from run to run.
  const auto gibibytes = [](auto bytes) { return static_cast<std::int64_t>(bytes) >> 30; };
  return fmt::format("{}\n{}\n{}\n{}\n{} {} {} {} {} {} {} {}", info.name, info.platform, info.driver,
                     info.version, device.emulated_cpu + device.emulator_options, info.features,
                     info.variables, info.vector_lengths, info.streaming_lengths, info.compute_units,
                     gibibytes(info.largest_buffer_bytes), gibibytes(device.host_memory_bytes));
}

VerdictCache::VerdictCache(WorkerPool& pool, const Names& helpers)
    : pool_(pool), entries_(pool.options().cache / "verdicts") {
  const RunnerOptions& options = pool.options();
  const Device& device = pool.device();
  // On another machine, a worker's path holds a hash of it. Under emulation, only `check` shrinks large
  // cases.
  const Names worker = options.worker.host->is_remote()
                           ? worker_command(device, Purpose::check, options.worker).arguments
                           : Names{};
  setting_ = hash_text(fmt::format("{}\n{}\n{} {} {} {} {} {} {} {}", own_identity(device),
                                   device_identity(device), worker, helpers, options.seed, options.exhaustive,
                                   options.sanitize, options.timed && device.emulated(),
                                   options.worker.timeout_seconds, options.worker.processors));
}

std::string VerdictCache::key(const Candidate& candidate, const Case& c, const std::string& probed) const {
  const Manifest& kernel = *candidate.variant.kernel;
  return hash_text(
      join({setting_, kernel.hash, pool_.builder().toolchain().identity(kernel),
            variant_id(candidate.variant), candidate.alone ? "alone" : "", case_identity(c), probed},
           "\n"));
}

bool VerdictCache::restore(const std::string& key, Candidate& candidate) const {
  const std::optional<std::string> text = entries_.find(key);
  if (!text) return false;
  auto kept = from_json<KeptVerdict>(JsonNode::parse(*text, key), "/");
  for (const KeptBuild& build : kept.builds) {
    const BuildSpec spec(*candidate.variant.kernel, build.entries, build.macros, build.alone);
    if (pool_.builder().fingerprint(spec) != build.fingerprint) return false;
  }
  // A search's timing stands until the next.
  if (kept.result.passing()) kept.result.timing = std::move(candidate.assessment.timing);
  kept.result.reused = true;
  candidate.assessment = kept.result;
  candidate.alone = kept.alone;
  return true;
}

void VerdictCache::store(const std::string& key, const Candidate& candidate, Result result) const {
  if (is_failure(result.status) || candidate.met_passing_trouble) return;
  result.timing.reset();
  KeptVerdict kept{std::move(result), candidate.alone};
  // The key covers a source whose text names all its files, so such builds differ only in the system's.
  std::set<std::string> stamps;
  for (const BuildSpec* spec : candidate.builds) {
    const Program program = pool_.builder().find(*spec).value();
    if (spec->kernel->source.self_contained && !stamps.insert(program.stamp).second) continue;
    kept.builds.push_back({spec->entries, spec->macros, spec->alone, pool_.builder().fingerprint(*spec)});
  }
  entries_.store(key, json_text(to_json(kept, "/")));
}

}  // namespace fuselab
