#include "harness/spec/launch_plan.h"

#include <fmt/format.h>

#include "harness/spec/cpu_target.h"
#include "harness/spec/layouts.h"
#include "harness/spec/work_split.h"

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
      const Role role = resolved.name(tensor).role;
      if (needs_buffer) {
        launch_.buffers.emplace_back(laid_out(binding_, tensor)).is_constant =
            role == Role::coefficients || role == Role::derived;
      }
    }
    for (const auto& [name, size] : binding_.kernel().buffers) {
      buffer_of_.push_back(static_cast<std::int32_t>(launch_.buffers.size()));
      Buffer& scratch = launch_.buffers.emplace_back();
      scratch.name = name;
      scratch.dtype = resolved.c.dtype;
      scratch.bytes = binding_.whole(size, 0, 0x1p40);
    }
    launch_.prepare = calls(binding_.kernel().prepare, "prepare");
    launch_.steps = calls(binding_.kernel().steps, "step");
    return std::move(launch_);
  }

 private:
  const CpuTarget& target() const {
    return binding_.variant().cpu.target != nullptr ? *binding_.variant().cpu.target : kAArch64;
  }

  const ScalarType& type_of(const ArgumentSpec& spec) const {
    return spec.type->name == "size_t" && target().pointer_bytes == 4 ? *find_scalar_type("uint").first
                                                                      : *spec.type;
  }

  // Both ends are little-endian, so an integer's low bytes come first.
  void append_scalar(const ScalarType& type, const Expression& value, Argument& argument) const {
    std::array<std::byte, sizeof(double)> bytes{};
    if (type.is_integer()) {
      argument.integer = binding_.whole(value, type.lowest, type.highest);
      store_raw(bytes.data(), 0, argument.integer);
    } else if (type.bytes == sizeof(double)) {
      store_raw(bytes.data(), 0, binding_.evaluate(value));
    } else {
      store_element(bytes.data(), 0, type.bytes == 2 ? DType::f16 : DType::f32, binding_.evaluate(value));
    }
    argument.bytes.append(reinterpret_cast<const char*>(bytes.data()), type.bytes);
  }

  // Lays the value out as C does, and gives its alignment.
  std::size_t write_value(const ArgumentSpec& spec, Argument& argument) const {
    const auto pad_to = [&](std::size_t multiple) {
      argument.bytes.resize((argument.bytes.size() + multiple - 1) / multiple * multiple);
      return multiple;
    };
    if (spec.kind == ArgumentKind::pointer) {
      if (buffer_of(spec) >= 0) argument.pointers.push_back({0, buffer_of(spec)});
      argument.bytes.resize(target().pointer_bytes);
      return target().pointer_bytes;
    }
    for (const Expression& value : spec.values) append_scalar(type_of(spec), value, argument);
    // A vector of three takes the room of four.
    if (spec.kind == ArgumentKind::vector) {
      const std::size_t size = pad_to(std::bit_ceil(argument.bytes.size()));
      // Armv7 aligns nothing to more than 8 bytes.
      return &target() == &kArmv7 ? 8 : size;
    }
    std::size_t alignment = spec.type != nullptr ? type_of(spec).bytes : 1;
    for (const ArgumentSpec& member : spec.members) {
      if (binding_.evaluate(member.condition) == 0) continue;
      Argument part;
      alignment = std::max(alignment, pad_to(write_value(member, part)));
      for (const Pointer& pointer : part.pointers)
        argument.pointers.push_back({std::ssize(argument.bytes) + pointer.offset, pointer.buffer});
      argument.bytes += part.bytes;
    }
    return pad_to(alignment);
  }

  std::int32_t buffer_of(const ArgumentSpec& spec) const {
    return spec.memory ? buffer_of_[*spec.memory] : -1;
  }

  Argument argument(const ArgumentSpec& spec) const {
    Argument argument{.kind = spec.kind, .buffer = buffer_of(spec), .pixel = spec.pixel};
    if (spec.kind == ArgumentKind::image) {
      if (argument.buffer < 0)
        throw ManifestError(spec.values[0].place() + ": the tensor is absent, so the image needs an \"if\"",
                            false);
      argument.integer = binding_.whole(spec.values[0], 1, kLargestWhole);
      argument.height = binding_.whole(spec.values[1], 1, kLargestWhole);
    } else if (spec.kind == ArgumentKind::local) {
      argument.integer = binding_.whole(spec.values[0], 0, kLargestUint);
    } else if (spec.kind != ArgumentKind::pointer) {
      write_value(spec, argument);
    }
    if (spec.type != nullptr)
      argument.type =
          type_of(spec).letter + (spec.values.size() > 1 ? std::to_string(spec.values.size()) : "");
    return argument;
  }

  std::vector<Argument> arguments(const CallSpec& call) const {
    std::vector<Argument> all;
    for (const ArgumentSpec& spec : call.arguments) {
      if (binding_.evaluate(spec.condition) != 0) all.push_back(argument(spec));
    }
    return all;
  }

  void set_sizes(const CallSpec& spec, Call& call) const {
    for (const Expression& size : spec.global) call.global.push_back(binding_.whole(size, 0, kLargestWhole));
    for (const Expression& size : spec.local) call.local.push_back(binding_.whole(size, 0, kLargestUint));
    const Shape stated = call.global;
    fit_work_groups(call.global, call.local);
    if (spec.exact_global && call.global != stated) {
      throw NotLaunchable(fmt::format("the local size {} does not divide the global size {}",
                                      shape_text(call.local), shape_text(stated)));
    }
  }

  Call call(const CallSpec& spec) {
    Call call{entry_name(binding_, spec.entry), {}, {}, {}, spec.place};
    if (!is_identifier(call.entry)) {
      throw ManifestError(fmt::format("{}.entry: '{}' for {} is not the name of a function", spec.place,
                                      call.entry, result_id(binding_.resolved().c, binding_.variant())),
                          false);
    }
    call.vector_mode = binding_.kernel().vector_mode;
    call.vector_bytes = binding_.variant().cpu.vector_bytes;
    set_sizes(spec, call);
    const std::int64_t work = spec.work ? binding_.whole(*spec.work, 0, kLargestWhole) : 1;
    const std::int64_t threads = thread_count(work, binding_.whole(spec.threads, 1, kMostThreads));
    for (std::int64_t thread = 0; thread < threads; ++thread) {
      binding_.set_share(share_begin(work, threads, thread), share_begin(work, threads, thread + 1));
      call.shares.push_back(arguments(spec));
    }
    return call;
  }

  std::vector<Call> calls(const std::vector<CallSpec>& specs, std::string_view noun) {
    std::vector<Call> all;
    for (std::size_t at = 0; at < specs.size(); ++at) {
      if (binding_.evaluate(specs[at].condition) == 0) continue;
      Call& added = all.emplace_back(call(specs[at]));
      if (specs.size() > 1) {
        added.label = fmt::format("{} {} ({})", noun, at + 1, added.entry);
      } else if (noun == "prepare") {
        added.label = fmt::format("prepare ({})", added.entry);
      }
    }
    return all;
  }

  Binding binding_;
  Launch launch_;
  // For each tensor and then each scratch buffer; -1 for an absent tensor.
  std::vector<std::int32_t> buffer_of_;
};

}  // namespace

std::string entry_name(const Binding& binding, const EntrySpec& entry) {
  std::string name = entry.texts.front();
  // Adding zero turns -0 into 0.
  for (std::size_t at = 0; at < entry.values.size(); ++at)
    name += value_text(binding.evaluate(entry.values[at]) + 0.0) + entry.texts[at + 1];
  return name;
}

Launch plan_launch(Binding binding) { return Planner(std::move(binding)).plan(); }

Names entries_for(const Binding& binding) {
  Names entries;
  for (const auto* calls : {&binding.kernel().steps, &binding.kernel().prepare}) {
    for (const CallSpec& call : *calls) {
      if (binding.evaluate(call.condition) == 0) continue;
      std::string name = entry_name(binding, call.entry);
      if (is_identifier(name) && !contains(entries, name)) entries.push_back(std::move(name));
    }
  }
  return entries;
}

double threads_for(const Binding& binding) {
  double most = 1;
  for (const CallSpec& step : binding.kernel().steps) {
    if (binding.evaluate(step.condition) != 0) most = std::max(most, binding.evaluate(step.threads));
  }
  return most;
}

}  // namespace fuselab
