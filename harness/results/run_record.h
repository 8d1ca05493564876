#pragma once

#include <deque>

#include "harness/results/result.h"

namespace fuselab {

inline constexpr std::string_view kResultsFormat = "fuselab-results";

enum class RunKind : std::uint8_t { check, run, tune, graph };

inline const Names& names_of(RunKind /*any*/) {
  static const Names names{"check", "run", "tune", "graph"};
  return names;
}

struct DeviceRecord {
  std::string id;
  std::string key;
  std::string backend;
  std::string name;
  std::string driver;
  bool emulated = false;
  std::string compiler{};
  Names features{};
  std::string cpus{};
  // Bytes read and written for each second, or for each instruction under emulation; 0 if not measured.
  double copy_rate = 0;
  std::int64_t copy_bytes = 0;
  // Where the run's time went.
  std::map<std::string, double> seconds{};
  // Of the readings taken just after kernels were timed.
  Names governors{};
  std::int64_t lowest_mhz = 0;
  std::int64_t highest_mhz = 0;
  // Of a GPU.
  std::int64_t possible_mhz = 0;
  std::int64_t hottest_celsius = 0;
  std::int64_t retaken_samples = 0;
  bool timed_by_host = false;

  static void fields(auto& self, auto& io) {
    io("id", self.id, Key::required);
    io("key", self.key, Key::required);
    io("backend", self.backend, Key::written);
    io("name", self.name, Key::written);
    io("driver", self.driver, Key::written);
    io("emulated", self.emulated, Key::written);
    io("compiler", self.compiler, Key::written);
    io("features", self.features, Key::written);
    io("cpus", self.cpus);
    io("seconds", self.seconds);
    io.group("clocks", self.highest_mhz > 0 || self.hottest_celsius > 0, [&](auto& inner) {
      inner("governors", self.governors);
      inner("lowest_mhz", self.lowest_mhz);
      inner("highest_mhz", self.highest_mhz);
      inner("possible_mhz", self.possible_mhz);
      inner("hottest_celsius", self.hottest_celsius);
      inner("retaken_samples", self.retaken_samples);
    });
    io("timed_by_host", self.timed_by_host);
    io.group("copy_rate", self.copy_rate > 0, [&](auto& inner) {
      std::string unit = self.emulated ? "bytes/instruction" : "bytes/s";
      inner("unit", unit);
      inner("value", self.copy_rate, Key::required);
      inner("buffer_bytes", self.copy_bytes);
    });
  }
};

enum class Covered : std::uint8_t { a_case, kernel, device };

inline const Names& names_of(Covered /*any*/) {
  static const Names names{"case", "kernel", "device"};
  return names;
}

// Something for which a run must check at least one variant. A gate must not pass on half its work.
struct CoverageRequirement {
  Covered kind = Covered::a_case;
  // A case's id, a kernel's coverage_key or source hash, or a device's key.
  std::string key;
  // Such as "for a.json", and why nothing was checked if no result says.
  std::string subject;
  std::string otherwise;

  static void fields(auto& self, auto& io) {
    io("of", self.kind, Key::required);
    io("key", self.key, Key::required);
    io("subject", self.subject, Key::required);
    io("otherwise", self.otherwise, Key::required);
  }
};

// One part of a run.
struct Shard {
  // From 1.
  std::int64_t index = 1;
  std::int64_t count = 1;
  // A hash of the whole run's options, cases, variants and sources.
  std::string work{};
  // Its own cases in their order, and the whole run's kernels and devices; `merge` judges them.
  std::vector<CoverageRequirement> requirements{};

  static void fields(auto& self, auto& io) {
    io("index", self.index, Key::required);
    io("count", self.count, Key::required);
    io("work", self.work, Key::required);
    io("duties", self.requirements, Key::required);
  }

  // Throws std::invalid_argument.
  void validate() const;
};

// A slowdown that is intended.
struct Acknowledgement {
  // Patterns, as for a known failure.
  std::string id;
  std::string device;
  // As a share of the base's cost.
  double up_to = 0;
  std::string reason;

  bool operator==(const Acknowledgement&) const = default;

  static void fields(auto& self, auto& io) {
    io("id", self.id, Key::required);
    io("device", self.device, Key::required);
    io("up_to", self.up_to, Key::required);
    io("reason", self.reason, Key::required);
  }
};

// The whole of a results file.
struct RunRecord {
  // Where it was read from, or goes to.
  Path file{};
  RunKind command = RunKind::check;
  Timestamp started{};
  std::uint64_t seed = 1;
  bool complete = false;
  double seconds = 0;
  std::string fuselab = FUSELAB_VERSION;
  Names configs{};
  std::string commit{};
  // The web address of the checkout's origin.
  std::string repository{};
  std::vector<Acknowledgement> acknowledged{};
  // What makes the run exit 3, and what was asked for but claimed by no kernel.
  Names problems{};
  Names left_out{};
  double budget = 0;
  std::optional<Shard> shard{};
  // How many were merged into it.
  std::int64_t shards = 0;
  std::vector<DeviceRecord> devices{};
  // The report on a model.
  Json graph{};
  std::deque<Result> results{};

  // Reading has made sure that each result's device is listed.
  const DeviceRecord& device_of(const Result& result) const {
    return *std::ranges::find(devices, result.device, &DeviceRecord::id);
  }

  // All but the results, which are read and written one by one.
  static void fields(auto& self, auto& io) {
    io.group("run", true, [&](auto& about) {
      about("command", self.command, Key::required);
      about("started", self.started, Key::required);
      about("seed", self.seed, Key::written);
      about("complete", self.complete, Key::required);
      about("seconds", self.seconds, Key::written);
      about("fuselab", self.fuselab);
      about("configs", self.configs, Key::written);
      about("commit", self.commit);
      about("repository", self.repository);
      about("acknowledged", self.acknowledged);
      about("problems", self.problems);
      about("left_out", self.left_out);
      about("budget", self.budget);
      about("shard", self.shard);
      about("shards", self.shards);
    });
    io("devices", self.devices, Key::required);
    io("graph", self.graph);
  }
};

inline bool has_verdict(const Result& result) { return result.status != Status::skipped; }

bool has_format(const JsonNode& root, std::string_view format);

// A file that may hold results. It is read in one pass, since it may be a pipe.
class StoredFile {
 public:
  // With `is_wanted`, the other results are read but not kept.
  explicit StoredFile(const Path& file, const std::function<bool(const Result&)>& is_wanted = nullptr);

  // Without the results.
  const JsonNode& root() const { return root_; }
  // Throws InputError for a file of another kind, or of a newer version.
  RunRecord take_run();

 private:
  std::deque<Result> results_;
  // It counts only if the file turns out to hold results of this version.
  std::exception_ptr first_fault_;
  JsonNode root_;
};

inline RunRecord load_run(const Path& file) { return StoredFile(file).take_run(); }

// Writes it to its `file`, atomically.
void save_run(const RunRecord& run);

}  // namespace fuselab
