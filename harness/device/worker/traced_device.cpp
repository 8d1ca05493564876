#include "harness/device/worker/traced_device.h"

#include <dlfcn.h>

#include <deque>
#include <stdexcept>
#include <utility>

#include "harness/device/worker/neon_call.h"
#include "harness/device/worker/neon_cpu.h"
#include "harness/device/worker/shared_object.h"

namespace fuselab::worker {
namespace {

using protocol::Space;

// Where the driver would choose.
constexpr std::int64_t kUsualGroupSize = 64;
// The alignment of a long16. As many bytes keep local arguments apart.
constexpr std::size_t kLocalAlignment = 128;

TracedCall::Grid grid_of(const Call& call) {
  TracedCall::Grid grid{.dimensions = std::ssize(call.global)};
  for (std::size_t dimension = 0; dimension < call.global.size(); ++dimension) {
    std::int64_t& local = grid.local.at(dimension);
    local = !call.local.empty() ? call.local[dimension] : dimension == 0 ? kUsualGroupSize : 1;
    while (call.local.empty() && call.global[dimension] % local != 0) --local;
    grid.groups.at(dimension) = ceil_div(call.global[dimension], local);
  }
  return grid;
}

TracedImage image_of(const Argument& argument, Placed memory) {
  if (argument.pixel.empty()) return {memory, argument.integer, argument.height};
  const auto [type, lanes] = find_scalar_type(argument.pixel);
  const auto* found = std::ranges::find(kDTypes, type->name, &DTypeTraits::opencl_name);
  if (found == kDTypes.end() || found->encoding == Encoding::bfloat16)
    throw Refusal(protocol::Refusal::beyond_limits, "it has an image of " + argument.pixel);
  memory.dtype = static_cast<DType>(found - kDTypes.begin());
  return {memory, argument.integer, 1, static_cast<std::int64_t>(lanes)};
}

}  // namespace

protocol::Built TracedDevice::build(const protocol::Build& /*request*/) {
  throw std::logic_error("the driver compiles instrumented programs");
}

std::int64_t TracedDevice::measure(const std::string& /*program*/, const Call& /*call*/, bool /*cold*/) {
  return measure_copy(0);
}

std::int64_t TracedDevice::measure_copy(std::int64_t /*bytes*/) {
  throw std::logic_error("instrumented programs are not timed");
}

void TracedDevice::load(const protocol::Load& request) {
  TracedProgram program;
  loaded_variables.clear();
  program.library = open_shared_object(request.binary);
  program.variables = std::move(loaded_variables);
  const auto* table = static_cast<const std::uintptr_t*>(dlsym(program.library, protocol::kSiteTable));
  if (table == nullptr) throw std::runtime_error("the program is not instrumented");
  const std::span addresses(table + 2, program.sites = table[0]);
  if (!addresses.empty()) {
    const auto [first, last] = std::ranges::minmax(addresses);
    program.first_slot = first / 2;
    program.site_by_slot.assign(last / 2 - first / 2 + 1, -1);
  }
  for (std::size_t site = 0; site < addresses.size(); ++site)
    program.site_by_slot[addresses[site] / 2 - program.first_slot] = static_cast<std::int32_t>(site);
  for (AccessChecker::Region& variable : program.variables) {
    // Clang makes a local array a variable named KERNEL.ARRAY, with no initial value.
    const std::size_t dot = variable.name.find('.');
    if (!is_opencl_ || dot == std::string::npos || reinterpret_cast<std::uintptr_t>(variable.data) < table[1])
      continue;
    variable.space = Space::local;
    variable.name = variable.name.substr(dot + 1, variable.name.find('.', dot + 1) - dot - 1);
  }
  programs_[request.program] = std::move(program);
}

void TracedDevice::start_trace(const protocol::Check& request) {
  seen_ = {request.schedule};
  is_writable_.clear();
  for (const Buffer& buffer : request.launch->buffers)
    is_writable_.push_back(buffer.input < 0 || buffer.output >= 0);
}

protocol::Trace TracedDevice::finish_trace() {
  for (std::size_t site = 0; site < seen_.reached.size(); ++site) {
    if (seen_.reached[site] != 0) seen_.trace.blocks.push_back(static_cast<std::int32_t>(site));
    if (seen_.branches[site].site >= 0) seen_.trace.branches.push_back(seen_.branches[site]);
  }
  return std::move(seen_.trace);
}

void TracedDevice::run(const std::string& program, const Call& call) {
  if (!seen_.trace.finished) return;
  const TracedProgram& traced = programs_.at(program);
  const bool can_race = is_opencl_ || call.shares.size() > 1;
  std::vector<AccessChecker::Region> regions = traced.variables;
  for (AccessChecker::Region& variable : regions)
    variable.is_shared = is_opencl_ ? variable.space == Space::local : can_race;
  // On a CPU, the guard pages of the other launches watch the buffers' ends.
  for (std::size_t buffer = 0; can_race && buffer < buffers_.size(); ++buffer) {
    regions.push_back({.data = buffers_[buffer].data,
                       .bytes = buffers_[buffer].bytes,
                       .buffer = static_cast<std::int32_t>(buffer),
                       .is_shared = is_writable_.at(buffer)});
  }
  if (is_opencl_) return run_opencl(traced, call, std::move(regions));
  set_vector_length(call);
  std::deque<NeonCall> shares;
  for (const std::vector<Argument>& share : call.shares)
    shares.emplace_back(entry_address(traced.library, call.entry), share, buffers_, true);
  TracedCall threads(traced, seen_, std::move(regions), {.groups = {std::ssize(shares), 1, 1}}, false);
  threads.run([&] { shares[threads.group()](); });
}

// The entry's wrapper takes the address of each argument's value.
void TracedDevice::run_opencl(const TracedProgram& program, const Call& call,
                              std::vector<AccessChecker::Region> regions) {
  std::deque<Bytes> locals;
  std::deque<TracedImage> images;
  std::deque<const void*> pointers;
  std::vector<const void*> values;
  for (const Argument& argument : call.shares.at(0)) {
    const void*& pointer = pointers.emplace_back();
    values.push_back(argument.bytes.empty() ? static_cast<const void*>(&pointer) : argument.bytes.data());
    if (argument.kind == ArgumentKind::image) {
      pointer = &images.emplace_back(image_of(argument, buffers_.at(argument.buffer)));
    } else if (argument.kind == ArgumentKind::local) {
      std::byte* const storage = locals.emplace_back(argument.integer + 3 * kLocalAlignment).data();
      std::byte* const data =
          storage + kLocalAlignment + -reinterpret_cast<std::uintptr_t>(storage) % kLocalAlignment;
      regions.push_back({data, argument.integer, 0, Space::local, -1,
                         "of argument " + std::to_string(values.size()), true});
      pointer = data;
    } else if (argument.buffer >= 0) {
      pointer = buffers_.at(argument.buffer).data;
    }
  }
  const auto entry =
      reinterpret_cast<void (*)(const void* const*)>(entry_address(program.library, call.entry));
  TracedCall(program, seen_, std::move(regions), grid_of(call), true).run([&] { entry(values.data()); });
}

}  // namespace fuselab::worker
