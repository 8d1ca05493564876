#include "harness/run/selection.h"

#include "harness/device/compile/source_hash.h"
#include "harness/device/discovery.h"
#include "harness/results/shard.h"
#include "harness/run/session.h"
#include "harness/tune/lookup.h"

namespace fuselab {
namespace {

// The name of a shipped config stands for its file.
std::string config_file(const std::string& name) {
  const Path shipped = program_folder() / "configs" / (name + ".json");
  std::error_code ignored;
  const bool is_shipped = is_identifier(name) && !std::filesystem::is_regular_file(name, ignored) &&
                          std::filesystem::exists(shipped, ignored);
  return is_shipped ? std::filesystem::canonical(shipped).string() : name;
}

// A config of the table's cases and kernels, for a command that names none.
JsonNode config_of_table(const Table& table, const Path& file) {
  if (table.entries.empty()) throw InputError(file.string() + ": the table has no entries");
  std::set<std::string> kernels;
  std::set<std::string> operators;
  Json cases = Json::array();
  for (const TableEntry& entry : table.entries) {
    kernels.insert(entry.best.manifest.empty() ? "builtin" : entry.best.manifest.string());
    if (!entry.best.operator_file.empty()) operators.insert(entry.best.operator_file);
    cases.push_back(entry.c.json());
  }
  Json config{{"kernels", kernels}, {"cases", cases}};
  if (!operators.empty()) config["operators"] = operators;
  return JsonNode::of(config, file);
}

}  // namespace

std::string describe_unclaimed(const PlannedCase& planned) {
  return planned.exclusions.empty() ? "there is no kernel for this operator" : join(planned.exclusions, "; ");
}

Selection::Selection(const RunRequest& request)
    : request_(request), shard_(read_shard(request.shard)), device_ids_(request.devices) {
  if (request.files.empty() && request.table.empty())
    throw InputError("name a config: fuselab " + name_of(request.command) + " CONFIG...");
  if (!request.table.empty()) table_ = read_table(JsonNode::load(request.table, kAnySize));
  ConfigReader reader;
  for (const std::string& name : request.files)
    configs_.push_back(reader.read(JsonNode::load(files_.emplace_back(config_file(name)))));
  if (configs_.empty()) configs_.push_back(reader.read(config_of_table(table_, request.table)));
  const bool searches = request.command == RunKind::tune && request.strategy != Strategy::exhaustive;
  plan_ = make_plan(configs_, follows_table() ? "" : request.filter,
                    searches || follows_table() ? Listing::where_few : Listing::all);
  for (PlannedCase& planned : plan_) {
    if (follows_table()) planned.unlisted.clear();
  }
  for (const Backend backend : {Backend::opencl, Backend::neon}) {
    const bool is_wanted =
        !files_.empty() || std::ranges::count(table_.entries, name_of(backend), &TableEntry::backend) > 0;
    if (request.devices.empty() && is_wanted && std::ranges::any_of(plan_, [&](const PlannedCase& planned) {
          return count_variants(planned, backend) > 0;
        }))
      device_ids_.emplace_back(name_of(backend));
  }
  for (const std::string& id : device_ids_) backend_of_device_id(id);
}

std::set<const Manifest*> Selection::kernels() const {
  std::set<const Manifest*> all;
  for (const PlannedCase& planned : plan_) {
    for (const Variant& variant : planned.variants) all.insert(variant.kernel);
  }
  return all;
}

void Selection::choose_from_table(const Device& device, Progress& progress) {
  const TableLookup lookup(table_, record_of(device));
  if (lookup.empty()) {
    const bool has_counts = std::ranges::any_of(table_.entries, &TableEntry::emulated) && !device.emulated();
    progress.warn(
        fmt::format("the table has no entry for {}, so every case gets its default{}", device.key,
                    has_counts ? "; entries made from instruction counts never serve real hardware" : ""));
  }
  auto& [plan, matches] = table_plans_.emplace_back(plan_, TableMatches{});
  for (PlannedCase& planned : plan) {
    const std::vector<Variant> usable = usable_variants(planned, device);
    if (usable.empty()) continue;
    const std::optional<TableChoice> choice = lookup.choose(planned, usable, request_.cxx);
    planned.variants.clear();
    if (!choice) {
      plan_[&planned - plan.data()].exclusions = {"the table says that all its variants have failed on " +
                                                  device.key};
      continue;
    }
    if (!choice->table.stale.empty())
      progress.warn(
          fmt::format("stale table entry for {} on {}: {}", planned.id, device.key, choice->table.stale));
    planned.variants = {choice->variant};
    matches[planned.id] = choice->table;
  }
  apply_filter(plan, request_.filter);
}

// The cases, the manifests that the configs name, and the devices. Naming devices or a filter is how users
// ask for a part, so the manifests outside it are not owed.
std::vector<CoverageRequirement> Selection::requirements(const std::vector<Device>& devices) const {
  const bool is_filtered = !request_.filter.empty() || follows_table();
  if (is_filtered && std::ranges::all_of(plan_, &PlannedCase::filtered_out))
    return {{Covered::kernel, "--filter", "at all", "no variant's id matches --filter"}};
  std::vector<CoverageRequirement> all;
  const std::set<const Manifest*> selected = kernels();
  for (const PlannedCase& planned : plan_) {
    if (planned.filtered_out) continue;
    all.push_back({Covered::a_case, planned.id, "for " + planned.id,
                   planned.variants.empty() ? describe_unclaimed(planned)
                                            : "none of its kernels is for these devices"});
  }
  for (const Config& config : configs_) {
    for (const auto& kernel : config.named_kernels) {
      const bool has_device =
          std::ranges::any_of(devices, [&](const Device& device) { return is_for(*kernel, device); });
      if ((!request_.devices.empty() && !has_device) || (is_filtered && !selected.contains(kernel.get())))
        continue;
      all.push_back({Covered::kernel, coverage_key(*kernel), "for " + kernel->path.string(),
                     selected.contains(kernel.get())
                         ? "none of its variants was run"
                         : "its `supports` and `requires` claim none of the cases"});
    }
  }
  for (const Device& device : devices)
    all.push_back(
        {Covered::device, device.key, "on " + device.id, "no kernel for it claims any of the cases"});
  return all;
}

void Selection::keep_own_shard(Shard& shard) {
  std::string work = fmt::format("{} {}", static_cast<int>(request_.strategy), request_.max_evals);
  for (const PlannedCase& planned : plan_) {
    for (const Variant& variant : planned.variants) {
      // A shard's machine need not have the compiler of a back end that it does not run.
      if (std::ranges::count(device_ids_, variant.kernel->backend, backend_of_device_id) > 0)
        work += fmt::format("\n{}/{} {}", planned.id, variant_id(variant),
                            source_hash(variant, planned.c, request_.cxx));
    }
    for (const VariantSpace& space : planned.unlisted) {
      for (const std::vector<double>& list : space.lists()) {
        for (const double value : list) work += " " + value_text(value);
      }
    }
  }
  shard.work = fingerprint(request_, work);
  keep_shard(plan_, shard.index, shard.count);
  std::set<std::string> others;
  for (std::size_t index = 0; index < plan_.size(); ++index) {
    if (!plan_[index].filtered_out) continue;
    others.insert(plan_[index].id);
    for (auto& [plan, matches] : table_plans_) plan[index] = plan_[index];
  }
  std::erase_if(shard.requirements, [&](const CoverageRequirement& one) {
    return one.kind == Covered::a_case && others.contains(one.key);
  });
}

std::vector<CoverageRequirement> Selection::narrow(const std::vector<Device>& devices, RunRecord& run,
                                                   Progress& progress) {
  run.left_out = dropped_values(plan_);
  for (const Device& device : follows_table() ? devices : std::vector<Device>{})
    choose_from_table(device, progress);
  for (std::size_t index = 0; index < plan_.size() && !table_plans_.empty(); ++index) {
    PlannedCase& planned = plan_[index];
    planned.variants.clear();
    planned.filtered_out = true;
    for (std::size_t device = 0; device < devices.size(); ++device) {
      const PlannedCase& chosen = plan_for(device)[index];
      std::ranges::copy(variants_for(chosen, devices[device].backend), std::back_inserter(planned.variants));
      planned.filtered_out &= chosen.filtered_out;
    }
  }
  if (!shard_) return requirements(devices);
  shard_->requirements = requirements(devices);
  keep_own_shard(*shard_);
  run.shard = shard_;
  return {};
}

}  // namespace fuselab
