// What the tests and the benchmark share: each entry of the table as a layer, with its device and its
// tensors.
#pragma once

#include <memory>

#include "harness/library/runtime/plan.h"

namespace fuselab::library {

// A variant on the case that it was checked on.
struct Example {
  // It also names the folder of its values.
  std::string name;
  bool is_opencl;
  const char* device;
  const char* driver;
  bool emulated;
  const char* case_id;
  prefix_match match;
  const char* kernel;
  const char* parameters;
  bool needs_features;
  bool in_place;
  // The table's time; 0 if it has none.
  double nanoseconds;
  // Those that the functions take.
  std::vector<OperatorNames::Tensor> tensors;
  prefix_status (*look_up)(const prefix_context*, prefix_choice*);
  prefix_status (*create)(const prefix_context*, prefix_layer**);
  prefix_status (*pack)(prefix_layer*, void* const* tensors);
  prefix_status (*run)(prefix_layer*, void* const* tensors);
};

std::vector<Example> examples();

// Throws unless the status is PREFIX_OK.
void require_ok(prefix_status status);

// A context for the example's entry, which accepts every allowance.
const prefix_context* context_for(const Example& example);
// Why this machine does not serve the example's variant; empty if it does.
std::string obstacle(const Example& example);

// The example's layer, packed and with its inputs in place.
class ExampleLayer {
 public:
  explicit ExampleLayer(const Example& example);

  prefix_layer* get() const { return layer_.get(); }
  void run() const { require_ok(example_.run(get(), tensors_.data())); }
  // Empties the caches, as fuselab does before a timed launch.
  void flush_caches() const;
  // Dense; empty for an absent tensor.
  Tensor read(std::size_t tensor) const;
  std::string stored(std::size_t tensor, const char* ending) const;

 private:
  prefix_tensor_info info(std::size_t tensor) const;

  const Example& example_;
  std::shared_ptr<prefix_layer> layer_;
  std::vector<std::shared_ptr<void>> memory_;
  std::vector<void*> tensors_;
};

}  // namespace fuselab::library
