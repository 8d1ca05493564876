#pragma once

#include "harness/device/protocol/case_fields.h"
#include "harness/device/protocol/trace.h"
#include "harness/spec/launch.h"
#include "reference/common/recipe.h"

// What the driver asks of a worker, and the answers. Every request but a Batch gets exactly one reply.
namespace fuselab::protocol {

inline constexpr std::uint32_t kVersion = 7;

struct Hello {
  std::uint32_t version = kVersion;
  Backend backend = Backend::opencl;
  // The longest that one build or launch may take.
  double timeout_seconds = 0;
  // The worker runs under QEMU with the plugin that counts instructions.
  bool counts_instructions = false;
  // The processors to run on; empty for all that it may.
  std::vector<std::int32_t> processors{};
  // Its one device runs instrumented programs of that back end.
  bool traces = false;

  static void fields(auto& self, auto& io) {
    io(self.version, self.backend, self.timeout_seconds, self.counts_instructions, self.processors,
       self.traces);
  }
};

enum class DeviceType : std::uint8_t { gpu, accelerator, cpu, simulator };

struct DeviceInfo {
  std::string name;
  std::string platform;
  std::string driver;
  DeviceType type = DeviceType::cpu;
  std::int64_t compute_units = 0;
  std::int64_t memory_bytes = 0;
  std::int64_t largest_buffer_bytes = 0;
  std::vector<std::string> features;
  // Those of the host that the device is made of, if it is a CPU.
  std::vector<std::int32_t> processors{};
  // CL_DEVICE_VERSION, where some drivers give their release, and the worker's driver_variables().
  std::string version{};
  std::vector<std::string> variables{};
  // In bytes, those that SVE and SME can be set to. The one that a program starts with comes first.
  std::vector<std::int32_t> vector_lengths{};
  std::vector<std::int32_t> streaming_lengths{};

  static void fields(auto& self, auto& io) {
    io(self.name, self.platform, self.driver, self.type, self.compute_units, self.memory_bytes,
       self.largest_buffer_bytes, self.features, self.processors, self.version, self.variables,
       self.vector_lengths, self.streaming_lengths);
  }
};

struct Devices {
  std::vector<DeviceInfo> devices;
  std::int64_t host_memory_bytes = 0;
  std::int64_t host_processors = 0;

  static void fields(auto& self, auto& io) { io(self.devices, self.host_memory_bytes, self.host_processors); }
};

struct Open {
  std::int32_t index = 0;

  static void fields(auto& self, auto& io) { io(self.index); }
};

struct File {
  std::string path;
  std::string text;

  static void fields(auto& self, auto& io) { io(self.path, self.text); }
};

struct Build {
  std::string source;
  std::string options;
  std::vector<std::string> entries;
  // The driver works in a new folder inside this one, which holds the files and the links. The text of a link
  // is the folder that it points to.
  std::string folder{};
  std::vector<File> files{};
  std::vector<File> links{};

  static void fields(auto& self, auto& io) {
    io(self.source, self.options, self.entries, self.folder, self.files, self.links);
  }
};

struct Built {
  Bytes binary;
  // For each entry, a letter for each parameter; see signature.h.
  std::vector<std::string> signatures;

  static void fields(auto& self, auto& io) { io(self.binary, self.signatures); }
};

// A CPU kernel's library exports the address of each entry under this prefix, since the entry may be hidden.
inline constexpr const char* kAddressPrefix = "fuselab_address_of_";

struct Load {
  std::string program;
  Bytes binary;

  static void fields(auto& self, auto& io) { io(self.program, self.binary); }
};

// A test vector's tensors, or else their recipe. As a request, the worker keeps them until it is sent others.
struct TestData {
  std::shared_ptr<const TestTensors> tensors{};
  std::shared_ptr<const Recipe> recipe{};

  auto operator<=>(const TestData&) const = default;
  static void fields(auto& self, auto& io) { io(self.tensors, self.recipe); }
};

// Puts the tensors that the worker has aside under one handle, or drops them for 0, and takes up those
// of another, if that is not 0. With both 0, it drops all that were put aside.
struct Swap {
  std::uint64_t put = 0;
  std::uint64_t take = 0;

  static void fields(auto& self, auto& io) { io(self.put, self.take); }
};

struct Check {
  std::shared_ptr<const Launch> launch;
  // With none, only those against guard pages are left, which need no expected values.
  std::int32_t launches = 1;
  // Chooses the first launch's guard bytes and integer poison; later launches alternate.
  std::uint8_t pattern = 0;
  // Further launches put buffers with this alignment against guard pages; 0 for none.
  std::int32_t guard_page_alignment = 0;
  bool return_outputs = false;
  // Only launch, on exact-size buffers without poison: Oclgrind does the checking.
  bool unguarded = false;
  // Multiplies the timeout, for a probe far larger than the user's case.
  std::int32_t timeout_factor = 1;
  // A launch on other data comes before the second, which finds all memory as that one left it.
  bool with_other_data = false;
  // Launches must give equal bits, and not only values within the bound.
  bool deterministic = false;
  Schedule schedule{};

  static void fields(auto& self, auto& io) {
    io(self.launch, self.launches, self.pattern, self.guard_page_alignment, self.return_outputs,
       self.unguarded, self.timeout_factor, self.with_other_data, self.deterministic, self.schedule);
  }
};

// The worker answers each check as it ends, and stops after an answer that ends_batch. It then keeps no
// tensors.
struct Batch {
  struct Entry {
    TestData data;
    Check check;
    // Equal for the checks of one variant.
    std::int32_t variant = 0;

    static void fields(auto& self, auto& io) { io(self.data, self.check, self.variant); }
  };

  std::vector<Entry> entries;
  // On a GPU, a variant's checks may share their transfers. A death or a driver's error among them is then
  // the answer to the first.
  bool jointly = false;

  static void fields(auto& self, auto& io) { io(self.entries, self.jointly); }
};

enum class Finding : std::uint8_t {
  none,
  mismatch,
  unwritten,
  out_of_bounds,
  input_modified,
  nondeterministic,
  // It has written the buffer, or if that is data and the count is 0, the result needs it to read it.
  prepare,
  // A spare place of an output's layout or padding does not hold the fill.
  wrong_fill,
};

struct Verdict {
  Finding finding = Finding::none;
  std::int32_t buffer = -1;
  // A byte offset into the buffer for out_of_bounds and wrong_fill, otherwise the index of an element.
  std::int64_t position = 0;
  std::int64_t count = 0;
  ErrorSummary error;
  // Dense, one for each output: when asked for, and when values are wrong.
  std::vector<Tensor> outputs;
  // The number of the call that did the damage, or that last wrote the wrong element; -1 if none is known.
  std::int32_t call = -1;
  ErrorStatistics statistics{};
  // Launches on the same inputs have given different values.
  bool varies = false;
  Trace trace{};
  // As in TestTensors.
  bool contract_is_wider = false;

  static void fields(auto& self, auto& io) {
    io(self.finding, self.buffer, self.position, self.count, self.error, self.outputs, self.call,
       self.statistics, self.varies, self.trace, self.contract_is_wider);
  }
};

// Sets up the launch that Sample then measures.
struct Stage {
  Launch launch;

  static void fields(auto& self, auto& io) { io(self.launch); }
};

struct Sample {
  bool with_yardsticks = false;

  static void fields(auto& self, auto& io) { io(self.with_yardsticks); }
};

// The fastest plain copy of this many bytes that the device has.
struct Copy {
  std::int64_t bytes = 0;

  static void fields(auto& self, auto& io) { io(self.bytes); }
};

// Nanoseconds with cold caches, or instructions under emulation.
struct Cost {
  std::int64_t value = 0;
  // The nanoseconds of the yardsticks, just afterwards.
  std::int64_t compute = 0;
  std::int64_t memory = 0;

  static void fields(auto& self, auto& io) { io(self.value, self.compute, self.memory); }
};

struct ReadClocks {
  static void fields(auto& /*self*/, auto& /*io*/) {}
};

// Of the fastest processor that the worker runs on, or of a GPU over the samples since the last request; 0
// where the system does not say.
struct Clocks {
  std::string governor;
  std::int64_t kilohertz = 0;
  // Only a GPU has these.
  std::int64_t lowest_kilohertz = 0;
  std::int64_t possible_kilohertz = 0;
  std::int64_t millidegrees = 0;
  std::int64_t retaken_samples = 0;
  // The driver gives no times, so samples are by the host's clock.
  bool lacks_profiling = false;

  static void fields(auto& self, auto& io) {
    io(self.governor, self.kilohertz, self.lowest_kilohertz, self.possible_kilohertz, self.millidegrees,
       self.retaken_samples, self.lacks_profiling);
  }
};

struct Done {
  static void fields(auto& /*self*/, auto& /*io*/) {}
};

enum class Refusal : std::uint8_t { beyond_limits, build_failed, device_error };

struct Refused {
  Refusal reason = Refusal::device_error;
  std::string message;

  static void fields(auto& self, auto& io) { io(self.reason, self.message); }
};

enum class Death : std::uint8_t { signal, exit, timeout, memory, guard_page, lost };

// The worker's last word, sent by the process that supervises it.
struct Died {
  Death cause = Death::lost;
  // The signal or the exit status.
  std::int32_t code = 0;
  // The launch had its buffers against guard pages, and so without their usual alignment.
  bool against_guard_pages = false;
  // For guard_page: what was touched.
  std::int32_t buffer = -1;
  std::int64_t position = 0;
  // The number of the launch's call that was running, or -1.
  std::int32_t call = -1;
  // What the kernel did, if the worker could tell before it ended; such as "changed x19".
  std::string finding{};

  static void fields(auto& self, auto& io) {
    io(self.cause, self.code, self.against_guard_pages, self.buffer, self.position, self.call, self.finding);
  }
};

using Request =
    std::variant<Hello, Open, Build, Load, TestData, Check, Stage, Sample, Copy, Swap, ReadClocks, Batch>;
using Reply = std::variant<Refused, Died, Done, Devices, Built, Verdict, Cost, Clocks>;

inline bool ends_batch(const Reply& reply) {
  const auto* verdict = std::get_if<Verdict>(&reply);
  const auto* refused = std::get_if<Refused>(&reply);
  return verdict != nullptr ? verdict->finding != Finding::none
                            : refused == nullptr || refused->reason != Refusal::beyond_limits;
}

}  // namespace fuselab::protocol
