#include "harness/spec/launch_plan.h"

#include <fmt/format.h>

namespace fuselab {
namespace {

constexpr double kLargestUint = 0xffffffffU;

class Planner {
 public:
  explicit Planner(Binding binding) : binding_(std::move(binding)) {}

  Launch plan() {
    const ResolvedCase& resolved = binding_.resolved();
    for (std::size_t tensor = 0; tensor < resolved.tensors.size(); ++tensor) {
      const bool lies_over_input = resolved.c.in_place && tensor == resolved.c.op->input_count();
      const bool needs_buffer = resolved.tensors[tensor].present() && !lies_over_input;
      buffer_of_.push_back(needs_buffer      ? static_cast<std::int32_t>(launch_.buffers.size())
                           : lies_over_input ? 0
                                             : -1);
      if (needs_buffer) launch_.buffers.push_back(binding_.buffer(tensor));
    }
    for (const auto& [name, size] : binding_.kernel().buffers) {
      buffer_of_.push_back(static_cast<std::int32_t>(launch_.buffers.size()));
      Buffer& scratch = launch_.buffers.emplace_back();
      scratch.name = name;
      scratch.dtype = resolved.c.dtype;
      scratch.bytes = binding_.whole(size, 0, 0x1p40);
    }
    if (const std::optional<CallSpec>& prepare = binding_.kernel().prepare)
      launch_.prepare.push_back(call(*prepare));
    launch_.call = call(binding_.kernel().call);
    return std::move(launch_);
  }

 private:
  void add_acl_tensor(const ArgumentSpec& spec, std::vector<Argument>& arguments) const {
    const Buffer& buffer = binding_.buffer(spec.memory);
    const auto add_bytes = [&](std::int64_t bytes) {
      if (static_cast<double>(bytes) > kLargestUint)
        throw ManifestError("ACL's arguments are 32 bits wide, and " + buffer.name + " is too large for them",
                            true);
      arguments.push_back({.kind = ArgumentKind::uint32, .integer = bytes});
    };
    for (std::size_t dimension = 0; dimension < spec.acl_steps.size(); ++dimension) {
      add_bytes(buffer.strides[dimension]);
      add_bytes(buffer.strides[dimension] * binding_.whole(spec.acl_steps[dimension], 0, kLargestAclStep));
    }
    add_bytes(spec.acl_offset ? binding_.whole(*spec.acl_offset, 0, kLargestUint) : buffer.elements.offset);
  }

  Argument argument(const ArgumentSpec& spec) const {
    Argument argument{.kind = spec.kind};
    switch (spec.kind) {
      case ArgumentKind::image:
        if (buffer_of_[spec.memory] < 0)
          throw ManifestError(spec.value.place() + ": the tensor is absent, so the image needs an \"if\"",
                              false);
        argument.integer = binding_.whole(spec.value, 1, kLargestWhole);
        argument.height = binding_.whole(spec.height, 1, kLargestWhole);
        [[fallthrough]];
      case ArgumentKind::pointer:
        argument.buffer = buffer_of_[spec.memory];
        break;
      case ArgumentKind::float32:
        argument.real = static_cast<float>(binding_.evaluate(spec.value));
        break;
      default:
        argument.integer =
            binding_.whole(spec.value, integer_limits(spec.kind).low, integer_limits(spec.kind).high);
    }
    return argument;
  }

  std::vector<Argument> arguments(const CallSpec& call) const {
    std::vector<Argument> all;
    for (const ArgumentSpec& spec : call.arguments) {
      if (binding_.evaluate(spec.condition) == 0) continue;
      all.push_back(argument(spec));
      if (!spec.acl_steps.empty()) add_acl_tensor(spec, all);
    }
    return all;
  }

  void set_sizes(const CallSpec& spec, Call& call) const {
    for (const Expression& size : spec.global) call.global.push_back(binding_.whole(size, 0, kLargestWhole));
    for (const Expression& size : spec.local) call.local.push_back(binding_.whole(size, 0, kLargestUint));
    if (std::ranges::find(call.local, 0) != call.local.end()) call.local.clear();
    for (std::size_t dimension = 0; dimension < call.local.size(); ++dimension) {
      if (spec.exact_global && call.global[dimension] % call.local[dimension] != 0) {
        throw NotLaunchable(fmt::format("the local size {} does not divide the global size {}",
                                        shape_text(call.local), shape_text(call.global)));
      }
      call.global[dimension] = round_up(call.global[dimension], call.local[dimension]);
    }
  }

  Call call(const CallSpec& spec) {
    Call call{spec.entry, {}, {}, {}};
    set_sizes(spec, call);
    const std::int64_t work = spec.work ? binding_.whole(*spec.work, 0, kLargestWhole) : 1;
    const std::int64_t threads =
        std::clamp<std::int64_t>(work, 1, binding_.whole(spec.threads, 1, kMostThreads));
    for (std::int64_t thread = 0; thread < threads; ++thread) {
      binding_.set_share(work * thread / threads, work * (thread + 1) / threads);
      call.shares.push_back(arguments(spec));
    }
    return call;
  }

  Binding binding_;
  Launch launch_;
  // For each tensor and then each scratch buffer; -1 for an absent tensor.
  std::vector<std::int32_t> buffer_of_;
};

}  // namespace

Range integer_limits(ArgumentKind kind) {
  if (kind == ArgumentKind::int32) return {traits(DType::s32).lowest, traits(DType::s32).highest};
  return kind == ArgumentKind::int64 ? Range{-kLargestWhole, kLargestWhole} : Range{0, kLargestUint};
}

Launch plan_launch(Binding binding) { return Planner(std::move(binding)).plan(); }

}  // namespace fuselab
