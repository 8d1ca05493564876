#include "harness/model/host_evaluation.h"
#include "harness/model/import/import.h"

// Whatever is read must also run, if it is small.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuselab;
  try {
    const Graph graph = read_tflite("model.tflite", {data, data + size}, {.most_bytes = 0x1p20});
    Tensors tensors;
    for (const Value& value : graph.values)
      tensors.push_back(value.constant ? value.constant
                                       : std::make_shared<Tensor>(value.dtype, element_count(value.shape)));
    for (const Node& node : graph.nodes) {
      if (!node.c || multiply_adds(*node.c) < 1e6) evaluate_on_host(node, graph, tensors);
      for (const ValueId output : node.outputs) {
        if (output != kAbsent && tensors[output]->size() != element_count(graph.values[output].shape))
          std::abort();
      }
    }
  } catch (const InputError&) {
    return 0;
  }
  return 0;
}
