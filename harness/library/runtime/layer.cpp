// A variant with its memory: packs the constants, and runs.
#include <mutex>
#include <utility>

#include "harness/library/runtime/context.h"

namespace fuselab::library {
namespace {

bool is_given(const std::vector<CallPlan>& calls, std::size_t memory) {
  return std::ranges::any_of(
      calls, [&](const CallPlan& call) { return std::ranges::count(call.memory, memory) > 0; });
}

std::size_t size_of(double bytes) {
  if (!(bytes >= 0 && bytes < (sizeof(std::size_t) == 4 ? 0x1p31 : 0x1p53)))
    throw Error(PREFIX_OUT_OF_MEMORY, "a buffer is too large");
  return static_cast<std::size_t>(bytes);
}

}  // namespace

class Layer {
 public:
  Layer(const prefix_context& context, Request request)
      : request_(std::move(request)),
        found_(context.find(request_)),
        values_(request_, *found_.code),
        plan_(found_.code->plan(values_)),
        device_(context.device),
        memory_(plan_.tensors.size()) {
    for (std::size_t tensor = 0; tensor < plan_.tensors.size(); ++tensor) {
      if (op().tensors[tensor].use == Use::derived && info(tensor).elements > 0)
        memory_[tensor] = derive(tensor);
    }
    // The caller's scales need not outlive this.
    for (std::size_t tensor = 0; tensor < plan_.tensors.size(); ++tensor) {
      request_.tensors[tensor].scale = static_cast<float>(values_.scale(tensor));
      request_.tensors[tensor].scales = nullptr;
    }
    for (const double bytes : plan_.scratch)
      memory_.push_back(own_.emplace_back(device_->allocate(size_of(bytes), nullptr)).get());
    launcher_ = device_->load(plan_, values_);
  }

  const OperatorNames& op() const { return *request_.op; }
  const prefix_choice& choice() const { return found_.choice; }

  prefix_tensor_info info(std::size_t tensor) const {
    const TensorPlan& planned = plan_.tensors[tensor];
    if (planned.shape.empty()) return {};
    const Shape shape(planned.shape.begin(), planned.shape.end());
    prefix_tensor_info about{found_.code->dtypes[tensor],
                             element_count(shape),
                             {},
                             size_of(planned.bytes),
                             op().tensors[tensor].use != Use::constant || is_given(plan_.steps, tensor) ||
                                 // A kernel on a CPU may have kept its address.
                                 (plan_.source.empty() && is_given(plan_.prepare, tensor))};
    std::ranges::copy(shape, std::begin(about.shape));
    return about;
  }

  void copy(std::size_t tensor, const void* from, void* to, bool to_layout) const {
    const prefix_tensor_info about = info(tensor);
    if (about.elements == 0) return;
    if (from == nullptr || to == nullptr) refuse("a pointer is null");
    const DType dtype = found_.code->dtype(tensor);
    const std::int64_t width = traits(dtype).bytes;
    for (std::size_t place = 0; to_layout && place < about.bytes / width; ++place)
      store_element(static_cast<std::byte*>(to), place, dtype, plan_.tensors[tensor].fill);
    Values values = values_;
    for (std::int64_t element = 0; element < about.elements; ++element) {
      values.element = element;
      const double place = plan_.tensors[tensor].place(values);
      if (!(place >= 0 && place + width <= plan_.tensors[tensor].bytes))
        throw Error(PREFIX_NO_VARIANT, "the kernel's layout leaves its buffer at these extents");
      const auto laid_out = static_cast<std::int64_t>(place);
      std::memcpy(static_cast<char*>(to) + (to_layout ? laid_out : element * width),
                  static_cast<const char*>(from) + (to_layout ? element * width : laid_out), width);
    }
  }

  void pack(const OperatorNames& of, std::initializer_list<const void*> constants) {
    const std::scoped_lock lock(mutex_);
    is_packed_ = is_prepared_ = false;
    take(of, constants, true);
    is_packed_ = true;
    const auto is_awaited = [&](std::size_t tensor) {
      return op().tensors[tensor].use != Use::constant && op().tensors[tensor].use != Use::derived &&
             is_given(plan_.prepare, tensor);
    };
    for (std::size_t tensor = 0; tensor < plan_.tensors.size(); ++tensor) {
      if (is_awaited(tensor)) return;
    }
    prepare();
  }

  void run(const OperatorNames& of, std::initializer_list<const void*> data) {
    const std::scoped_lock lock(mutex_);
    take(of, data, false);
    for (std::size_t tensor = 0; tensor < plan_.tensors.size(); ++tensor) {
      if (plan_.tensors[tensor].shape.empty()) continue;
      const auto [name, use] = op().tensors[tensor];
      if (use == Use::constant && !is_packed_) refuse("the layer's constants have not been packed");
      for (std::size_t other = 0; use == Use::output && other < tensor; ++other) {
        const bool must_share = request_.in_place && other == 0 && tensor == op().first_output();
        if (op().tensors[other].use == Use::constant && !must_share) continue;
        if ((memory_[tensor] == memory_[other]) != must_share)
          refuse(name +
                 std::string(must_share ? " is in place, and must be " : " is not in place, and cannot be ") +
                 op().tensors[other].name);
      }
    }
    if (!is_prepared_) prepare();
    launcher_->run(memory_);
  }

  std::int64_t nanoseconds() {
    const std::scoped_lock lock(mutex_);
    return launcher_->nanoseconds();
  }

 private:
  void* derive(std::size_t tensor) {
    const std::string_view name = op().tensors[tensor].name;
    const prefix_tensor& weights = request_.tensors[op().index_of("weights")];
    Tensor dense(found_.code->dtype(tensor), info(tensor).elements);
    for (std::int64_t channel = 0; channel < dense.size(); ++channel) {
      const FixedPoint fixed = values_.fixed_point(channel);
      const double scale = weights.scales != nullptr ? weights.scales[channel] : weights.scale;
      dense.set(channel, name == "scales" ? scale : name == "shifts" ? fixed.shift : fixed.multiplier);
    }
    Bytes content(info(tensor).bytes);
    copy(tensor, dense.bytes.data(), content.data(), true);
    return own_.emplace_back(device_->allocate(content.size(), content.data())).get();
  }

  void take(const OperatorNames& of, std::initializer_list<const void*> given, bool constants) {
    if (&of != request_.op) refuse("the layer is of " + op().name + ", not of " + of.name);
    const auto* next = given.begin();
    for (std::size_t tensor = 0; tensor < plan_.tensors.size(); ++tensor) {
      const auto [name, use] = op().tensors[tensor];
      if (use == Use::derived || (use == Use::constant) != constants) continue;
      void* memory = const_cast<void*>(*next++);
      if ((memory == nullptr) != plan_.tensors[tensor].shape.empty())
        refuse(name + std::string(memory == nullptr
                                      ? " is null"
                                      : " must be null, since the layer's parameters leave it out"));
      if (memory != nullptr)
        device_->inspect(name, memory, size_of(plan_.tensors[tensor].bytes), found_.code->dtype(tensor));
      // `prepare` may keep the addresses that it is given.
      if (std::exchange(memory_[tensor], memory) != memory && is_given(plan_.prepare, tensor))
        is_prepared_ = false;
    }
  }

  void prepare() {
    launcher_->prepare(memory_);
    is_prepared_ = true;
  }

  Request request_;
  prefix_context::Found found_;
  Values values_;
  Plan plan_;
  std::shared_ptr<Device> device_;
  std::vector<std::shared_ptr<void>> own_;
  std::unique_ptr<Launcher> launcher_;
  // It guards the launcher and what follows.
  std::mutex mutex_;
  std::vector<void*> memory_;
  bool is_packed_ = false;
  bool is_prepared_ = false;
};

}  // namespace fuselab::library

struct prefix_layer : fuselab::library::Layer {
  using Layer::Layer;
};

namespace fuselab::library {

void create(const prefix_context* context, Request request, prefix_layer** layer) {
  required(layer, "layer") = nullptr;
  *layer = new prefix_layer(required(context, "context"), std::move(request));
}

void pack(prefix_layer* layer, const OperatorNames& op, std::initializer_list<const void*> memory) {
  required(layer, "layer").pack(op, memory);
}

void run(prefix_layer* layer, const OperatorNames& op, std::initializer_list<const void*> memory) {
  required(layer, "layer").run(op, memory);
}

extern "C" {

void prefix_destroy(prefix_layer* layer) { delete layer; }

prefix_status prefix_chosen(const prefix_layer* layer, prefix_choice* choice) {
  return guarded([&] { required(choice, "choice") = required(layer, "layer").choice(); });
}

prefix_status prefix_describe(const prefix_layer* layer, const char* tensor, prefix_tensor_info* info) {
  return guarded([&] {
    const Layer& own = required(layer, "layer");
    required(info, "info") = own.info(own.op().index_of(tensor));
  });
}

prefix_status prefix_to_layout(const prefix_layer* layer, const char* tensor, const void* dense,
                               void* content) {
  return guarded([&] { required(layer, "layer").copy(layer->op().index_of(tensor), dense, content, true); });
}

prefix_status prefix_from_layout(const prefix_layer* layer, const char* tensor, const void* content,
                                 void* dense) {
  return guarded([&] { required(layer, "layer").copy(layer->op().index_of(tensor), content, dense, false); });
}

prefix_status prefix_nanoseconds(prefix_layer* layer, std::int64_t* nanoseconds) {
  return guarded([&] {
    std::int64_t& result = required(nanoseconds, "nanoseconds");
    result = required(layer, "layer").nanoseconds();
  });
}
}

}  // namespace fuselab::library
