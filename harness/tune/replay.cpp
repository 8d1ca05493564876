#include "harness/tune/replay.h"

#include <fmt/format.h>
#include <zlib.h>

#include "harness/spec/case_json.h"

namespace fuselab {
namespace {

// Json keeps the order of keys, and so takes quadratic time over a hundred thousand of them.
using Unordered = nlohmann::json;

constexpr std::size_t kLargestCacheBytes = 1ULL << 30U;
// Older versions store this for a failure.
constexpr double kFailedMilliseconds = 1e19;

std::string read_gzipped(const Path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) throw file_error(path, "read it");
  std::string text;
  std::string block(1 << 20, '\0');
  int length = 0;
  while ((length = gzread(file.get(), block.data(), block.size())) > 0) {
    text.append(block, 0, length);
    if (text.size() > kLargestCacheBytes)
      throw InputError(path.string() + ": is past the limit of 1 GiB for a cache file");
  }
  if (const char* cause = gzerror(file.get(), &length); length != Z_OK) throw InputError(cause);
  return text;
}

std::string text_of(const Unordered& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

class CacheFile {
 public:
  explicit CacheFile(const Path& path) : path_(path) {
    std::string text = read_gzipped(path);
    if (const std::size_t last = text.find_last_not_of(" \t\r\n");
        last != std::string::npos && text[last] == ',')
      text.replace(last, 1, "}}");
    root_ = Unordered::parse(text);
    if (!root_.is_object() || !root_.contains("tune_params_keys") || !root_.contains("cache"))
      throw InputError(path.string() +
                       ": this is not a cache file of Kernel Tuner: it lacks tune_params_keys or cache");
    names_ = root_["tune_params_keys"].get<Names>();
    if (root_["cache"].empty()) throw InputError(path.string() + ": $.cache: it holds no configuration");
    read_space();
  }

  const Space& space() const { return space_; }

  // Infinite for a failure.
  double nanoseconds(const Space::Point& point) const {
    const Unordered& entry = *entries_.at(point);
    const bool has_time = entry.contains("time") && entry["time"].is_number() && !entry.contains("__error__");
    const double time = has_time ? entry["time"].get<double>() : 0;
    return time > 0 && time < kFailedMilliseconds ? time * 1e6 : kInfinity;
  }

  DeviceRecord device() const {
    const std::string name = root_.value("device_name", "unknown");
    return {"replay", "replay:" + name, "replay", name, "Kernel Tuner cache"};
  }

  Result result(const Space::Point& point) const {
    const Unordered& entry = *entries_.at(point);
    const Unordered size = root_.value("problem_size", Unordered::array());
    Result result;
    result.device = result.case_id = "replay";
    result.c = CaseRecord({{"op", "replay"},
                           {"dtype", "unknown"},
                           {"shape", Json(size.is_array() ? size : Unordered::array({size}))}});
    result.variant.kernel = root_.value("kernel_name", path_.stem().string());
    Names parts;
    for (const std::string& name : names_) {
      result.variant.parameters[name] = entry[name].is_number() || entry[name].is_boolean()
                                            ? Json(entry[name])
                                            : Json(text_of(entry[name]));
      parts.push_back(name + "=" + text_of(entry[name]));
    }
    result.id = fmt::format("replay/{}/{}", result.variant.kernel, join(parts, ","));
    if (const double time = nanoseconds(point); std::isfinite(time)) {
      const std::int64_t mean = std::max(1LL, std::llround(time));
      result.timing = {.median = mean, .samples = {mean}, .method = "the mean in a Kernel Tuner cache"};
      return result;
    }
    const std::string cause =
        text_of(entry.value("__error__", entry.value("time", Unordered("it has no time"))));
    result.stop(cause.find("Compilation") != std::string::npos ? Status::build_error
                : cause.find("Invalid") != std::string::npos   ? Status::skipped
                                                               : Status::crash,
                {FaultKind::replay, cause});
    return result;
  }

 private:
  void read_space() {
    space_.levels.resize(names_.size());
    std::vector<std::map<Unordered, std::uint32_t>> level_of(names_.size());
    const auto level = [&](std::size_t parameter, const Unordered& value) {
      const auto [found, is_new] = level_of[parameter].try_emplace(value, space_.levels[parameter].size());
      if (is_new) space_.levels[parameter].push_back(value.is_number() ? value.get<double>() : kNaN);
      return found->second;
    };
    // In the file's own lists' order, which is that of an exhaustive search.
    const Unordered lists = root_.value("tune_params", Unordered::object());
    for (std::size_t parameter = 0; parameter < names_.size(); ++parameter) {
      for (const Unordered& value : lists.value(names_[parameter], Unordered::array()))
        level(parameter, value);
    }
    for (const auto& [key, entry] : root_["cache"].items()) {
      Space::Point point;
      for (const std::string& name : names_) {
        if (!entry.contains(name))
          throw InputError(fmt::format("{}: $.cache.{}: the key '{}' is missing", path_.string(), key, name));
        point.push_back(level(point.size(), entry[name]));
      }
      entries_.emplace(std::move(point), &entry);
    }
    for (const auto& [point, entry] : entries_) space_.listed.push_back(point);
  }

  Path path_;
  Unordered root_;
  Names names_;
  Space space_;
  std::map<Space::Point, const Unordered*> entries_;
};

}  // namespace

void replay(const Path& cache, Strategy strategy, std::size_t max_evals, RunRecord& run) try {
  const CacheFile file(cache);
  const std::size_t size = file.space().listed.size();
  Search search(file.space(), max_evals >= size ? Strategy::exhaustive : strategy, run.seed);
  Space::Points taken;
  while (taken.size() < std::min(max_evals, size)) {
    throw_if_interrupted();
    const Space::Point& point = taken.emplace_back(search.next().value());
    search.tell(point, file.nanoseconds(point));
  }
  const Space::Point best =
      std::ranges::min(taken, {}, [&](const Space::Point& point) { return file.nanoseconds(point); });
  run.devices = {file.device()};
  for (const Space::Point& point : taken) {
    Result& result = run.results.emplace_back(file.result(point));
    result.is_winner = point == best && result.timing;
    if (result.is_winner)
      result.tuning = {TuningVerdict::no_default, std::ssize(taken), static_cast<std::int64_t>(size)};
  }
} catch (const Json::exception& error) {
  const std::string_view what = error.what();
  throw InputError(fmt::format("{}: this is not a cache file of Kernel Tuner: {}", cache.string(),
                               what.substr(what.find("] ") + 2, 300)));
}

}  // namespace fuselab
