#include "harness/device/compile/builder.h"

#include <fmt/format.h>

#include "harness/device/compile/program_text.h"
#include "harness/device/protocol/signature.h"
#include "harness/support/parallel.h"

namespace fuselab {
namespace {

constexpr std::int64_t kLargestBatch = 12;

std::string_view describe_letter(char letter) {
  switch (letter) {
    case signature::kPointer:
      return "a pointer";
    case signature::kLocal:
      return "local memory";
    case signature::kImage:
      return "an image";
    case signature::kInt32:
      return "a 32-bit integer";
    case signature::kInt64:
      return "a 64-bit integer";
    case signature::kInteger:
      return "an integer";
    case signature::kFloat:
      return "a float";
    default:
      return "of a type that args cannot pass";
  }
}

}  // namespace

std::optional<std::string> signature_mismatch(const Manifest& kernel, const Call& call,
                                              std::string_view letters) {
  using namespace signature;
  if (letters == kAnything) return std::nullopt;
  const std::string file = kernel.source.path.filename();
  if (letters == kMissing)
    return fmt::format("{}: $.entry: {} defines no kernel named {}", kernel.path.string(), file, call.entry);
  const auto mismatch = [&](const std::string& how) {
    return fmt::format("{}: $.args do not match the signature of {} in {}: {}", kernel.path.string(),
                       call.entry, file, how);
  };
  const std::vector<Argument>& arguments = call.shares.front();
  if (arguments.size() != letters.size()) {
    return mismatch(fmt::format("it takes {}, but args gives {}", counted(std::ssize(letters), "argument"),
                                arguments.size()));
  }
  // In the order of ArgumentKind.
  constexpr std::array<char, 7> kLetters{kPointer, kInt32, kInt32, kInt64, kFloat, kLocal, kImage};
  for (std::size_t index = 0; index < letters.size(); ++index) {
    const char given = kLetters.at(static_cast<std::size_t>(arguments[index].kind));
    if (letters[index] == given || letters[index] == kUnknown ||
        (letters[index] == kInteger && (given == kInt32 || given == kInt64)))
      continue;
    return mismatch(fmt::format("argument {} is {}, but args gives {}", index + 1,
                                describe_letter(letters[index]), describe_letter(given)));
  }
  return std::nullopt;
}

std::string Builder::cache_key(const BuildSpec& spec, bool alone) const {
  const Manifest& kernel = *spec.kernel;
  return hash_text(join({toolchain_->identity(kernel), join(entries_of(kernel), " "),
                         program_text(kernel, {&spec.macros, 1}), alone ? "alone" : "batch"},
                        "\n"));
}

const Program& Builder::remember(const BuildSpec& spec, const Program& program) {
  const std::scoped_lock lock(mutex_);
  if (program.alone()) programs_.try_emplace({spec.kernel, spec.macros, !spec.alone}, program);
  return programs_.try_emplace(spec, program).first->second;
}

const Program* Builder::find(const BuildSpec& spec) {
  {
    const std::scoped_lock lock(mutex_);
    if (const auto found = programs_.find(spec); found != programs_.end()) return &found->second;
  }
  if (!spec.kernel->source.self_contained) return nullptr;
  std::optional<Program> cached = cache_.find(cache_key(spec, true));
  if (!cached && !spec.alone) cached = cache_.find(cache_key(spec, false));
  return cached ? &remember(spec, *cached) : nullptr;
}

bool Builder::build(const Batch& batch, Worker& worker) {
  const Manifest& kernel = *batch.front()->kernel;
  const Names own_entries = entries_of(kernel);
  std::vector<Macros> builds;
  Names entries;
  for (const BuildSpec* spec : batch) {
    for (const std::string& entry : own_entries)
      entries.push_back(entry + entry_suffix(builds.size(), batch.size()));
    builds.push_back(spec->macros);
  }
  Compiled compiled = toolchain_->compile(kernel, program_text(kernel, builds), entries, worker);
  auto* built = std::get_if<protocol::Built>(&compiled);
  if (batch.size() > 1 && (built == nullptr || contains(built->signatures, signature::kMissing)))
    return false;
  if (built == nullptr) {
    remember(*batch.front(), {nullptr, "", {}, std::get<BuildFailure>(compiled)});
    return true;
  }
  const auto binary =
      std::make_shared<const Binary>(Binary{hash_text(as_text(built->binary)), std::move(built->binary)});
  if (kernel.source.self_contained) cache_.store(*binary);
  auto signatures = built->signatures.begin();
  for (std::size_t position = 0; position < batch.size(); ++position, signatures += std::ssize(own_entries)) {
    const Program program{
        binary, entry_suffix(position, batch.size()), {signatures, signatures + std::ssize(own_entries)}, {}};
    if (kernel.source.self_contained) cache_.store(cache_key(*batch[position], program.alone()), program);
    remember(*batch[position], program);
  }
  return true;
}

void Builder::build_all(const std::set<BuildSpec>& specs, std::size_t lanes, const WorkerOf& worker_of,
                        const std::function<void(double)>& report) {
  Batch missing;
  for (const BuildSpec& spec : specs) {
    if (find(spec) == nullptr) missing.push_back(&spec);
  }
  if (missing.empty()) return report(1);
  // An equal number of batches for each lane.
  const std::int64_t per_lane = ceil_div(std::ssize(missing), static_cast<std::int64_t>(lanes));
  const auto size = static_cast<std::size_t>(ceil_div(per_lane, ceil_div(per_lane, kLargestBatch)));
  std::vector<Batch> batches;
  const auto shares = [](const BuildSpec& spec) {
    return !spec.alone && spec.kernel->source.self_contained &&
           language_of(*spec.kernel) != Language::assembly;
  };
  for (const BuildSpec* spec : missing) {
    const bool joins = !batches.empty() && batches.back().size() < size &&
                       batches.back().front()->kernel == spec->kernel && shares(*spec) &&
                       shares(*batches.back().front());
    (joins ? batches.back() : batches.emplace_back()).push_back(spec);
  }
  while (!batches.empty()) {
    std::vector<Batch> singly;
    in_parallel(batches.size(), lanes, [&](std::size_t index, std::size_t lane) {
      if (build(batches[index], worker_of(lane)))
        return report(static_cast<double>(batches[index].size()) / static_cast<double>(missing.size()));
      const std::scoped_lock lock(mutex_);
      for (const BuildSpec* spec : batches[index]) singly.push_back({spec});
    });
    batches = std::move(singly);
  }
}

const Program& Builder::program(const BuildSpec& spec, Worker& worker) {
  if (const Program* known = find(spec)) return *known;
  build({&spec}, worker);
  return *find(spec);
}

}  // namespace fuselab
