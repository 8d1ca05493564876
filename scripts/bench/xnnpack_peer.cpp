// Counts the instructions of XNNPACK's runtime, for a subgraph of one layer.
#include <cpuinfo.h>
#include <sys/auxv.h>
#include <xnnpack.h>

#include <cmath>
#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "peer_layer.h"

namespace {

using Shape = std::vector<std::size_t>;

void require(xnn_status status) {
  if (status != xnn_status_success) throw Unsupported("status " + std::to_string(status));
}

class Subgraph {
 public:
  explicit Subgraph(const std::string& dtype)
      : type_(dtype == "f32"   ? xnn_datatype_fp32
              : dtype == "f16" ? xnn_datatype_fp16
                               : xnn_datatype_qint8) {
    xnn_subgraph_t made = nullptr;
    require(xnn_create_subgraph(kMostExternals, 0, &made));
    graph_.reset(made);
  }

  xnn_subgraph_t get() const { return graph_.get(); }

  // Without flags, the value lies between two nodes.
  std::uint32_t data(const Shape& shape, std::uint32_t flags, float scale = 0.05F) {
    std::uint32_t id = flags != 0 ? externals_.size() : XNN_INVALID_VALUE_ID;
    if (flags != 0) externals_.push_back({id, zeros(shape)});
    require(type_ == xnn_datatype_qint8
                ? xnn_define_quantized_tensor_value(get(), type_, 3, scale, shape.size(), shape.data(),
                                                    nullptr, id, flags, &id)
                : xnn_define_tensor_value(get(), type_, shape.size(), shape.data(), nullptr, id, flags, &id));
    return id;
  }

  // Weights have several axes, and a bias has one.
  std::uint32_t constant(const Shape& shape, std::size_t channel_axis = 0) {
    std::uint32_t id = XNN_INVALID_VALUE_ID;
    if (type_ != xnn_datatype_qint8) {
      // An f16 layer takes floats, and packs them as halves.
      require(xnn_define_tensor_value(get(), xnn_datatype_fp32, shape.size(), shape.data(), zeros(shape), id,
                                      0, &id));
      return id;
    }
    const float* const scales = memory_.emplace_back(shape[channel_axis], 0.01F).data();
    require(xnn_define_channelwise_quantized_tensor_value(
        get(), shape.size() > 1 ? xnn_datatype_qcint8 : xnn_datatype_qcint32, scales, shape.size(),
        channel_axis, shape.data(), zeros(shape), id, 0, &id));
    return id;
  }

  // Weights are packed, and indirection buffers are filled, before the count starts.
  std::int64_t count() {
    xnn_runtime_t runtime = nullptr;
    require(xnn_create_runtime_v2(get(), nullptr, 0, &runtime));
    const std::unique_ptr<xnn_runtime, decltype(&xnn_delete_runtime)> owner(runtime, xnn_delete_runtime);
    require(xnn_setup_runtime(runtime, externals_.size(), externals_.data()));
    return instructions_of([&] { require(xnn_invoke_runtime(runtime)); });
  }

 private:
  static constexpr std::uint32_t kMostExternals = 3;

  void* zeros(const Shape& shape) {
    std::size_t size = 1;
    for (const std::size_t extent : shape) size *= extent;
    return memory_.emplace_back(size + XNN_EXTRA_BYTES).data();
  }

  xnn_datatype type_;
  std::deque<std::vector<float>> memory_;
  std::vector<xnn_external_value> externals_;
  std::unique_ptr<xnn_subgraph, decltype(&xnn_delete_subgraph)> graph_{nullptr, xnn_delete_subgraph};
};

xnn_status define_node(Subgraph& graph, const Layer& layer, std::uint32_t src, std::uint32_t dst) {
  // It has no hard sigmoid, and is charged only for the clamp.
  const bool is_bounded = layer.activation == "relu6" || layer.activation == "hard_sigmoid";
  const float low = is_bounded || layer.activation == "relu" ? 0 : -INFINITY;
  const float high = is_bounded ? 6 : INFINITY;
  const unsigned pad = layer.padding;
  const unsigned side = layer.kernel;
  const unsigned step = layer.stride;
  const unsigned c = layer.c;
  const unsigned outputs = layer.out_c();
  const auto input = [&](const Shape& shape) {
    return graph.data(shape, XNN_VALUE_FLAG_EXTERNAL_INPUT, 0.04F);
  };
  if (layer.op == "conv") {
    return xnn_define_convolution_2d(graph.get(), pad, pad, pad, pad, side, side, step, step, 1, 1, 1, c,
                                     outputs, low, high, src, graph.constant({outputs, side, side, c}),
                                     graph.constant({outputs}), dst, 0);
  }
  if (layer.op == "depthwise") {
    return xnn_define_depthwise_convolution_2d(graph.get(), pad, pad, pad, pad, side, side, step, step, 1, 1,
                                               1, c, low, high, src, graph.constant({1, side, side, c}, 3),
                                               graph.constant({c}), dst, 0);
  }
  if (layer.op == "fully_connected") {
    return xnn_define_fully_connected(graph.get(), low, high, src, graph.constant({outputs, c}),
                                      graph.constant({outputs}), dst, 0);
  }
  if (layer.op == "matmul")
    return xnn_define_batch_matrix_multiply(graph.get(), src, input({1, layer.h, c, outputs}), dst, 0);
  if (layer.op == "matmul_transposed") {
    return xnn_define_batch_matrix_multiply(graph.get(), src, input({1, layer.h, outputs, c}), dst,
                                            XNN_FLAG_TRANSPOSE_B);
  }
  const xnn_binary_params clamp{low, high};
  if (layer.op == "add")
    return xnn_define_binary(graph.get(), xnn_binary_add, &clamp, src, input({1, layer.h, layer.w, c}), dst,
                             0);
  if (layer.op == "mul")
    return xnn_define_binary(graph.get(), xnn_binary_multiply, &clamp, src, input({1, 1, 1, c}), dst, 0);
  if (layer.op == "max_pool") {
    return xnn_define_max_pooling_2d(graph.get(), pad, pad, pad, pad, side, side, step, step, 1, 1, low, high,
                                     src, dst, 0);
  }
  if (layer.op == "average_pool") {
    const Shape axes{1, 2};
    return xnn_define_static_reduce(graph.get(), xnn_reduce_mean, axes.size(), axes.data(), src, dst,
                                    XNN_FLAG_KEEP_DIMS);
  }
  if (layer.op == "softmax") return xnn_define_softmax(graph.get(), src, dst, 0);
  throw Unsupported("no such operator");
}

std::int64_t count(const Layer& layer) {
  static const std::map<std::string, xnn_unary_operator> unfused{{"hard_swish", xnn_unary_hardswish},
                                                                 {"gelu", xnn_unary_gelu}};
  Subgraph graph(layer.dtype);
  const Shape shape{1, layer.outputs_along(layer.h), layer.outputs_along(layer.w), layer.out_c()};
  const std::uint32_t src = graph.data({1, layer.h, layer.w, layer.c}, XNN_VALUE_FLAG_EXTERNAL_INPUT);
  const std::uint32_t dst = graph.data(shape, XNN_VALUE_FLAG_EXTERNAL_OUTPUT, 0.07F);
  const bool is_fused = unfused.count(layer.activation) == 0;
  const std::uint32_t sums = layer.op == "activation" ? src : is_fused ? dst : graph.data(shape, 0);
  if (sums != src) require(define_node(graph, layer, src, sums));
  if (sums != dst)
    require(xnn_define_unary(graph.get(), unfused.at(layer.activation), nullptr, sums, dst, 0));
  return graph.count();
}

}  // namespace

int main() try {
  // cpuinfo reads the host's /proc/cpuinfo under QEMU, and so misses the emulated CPU's features.
  cpuinfo_initialize();
  cpuinfo_isa.fp16arith = (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0;
  cpuinfo_isa.dot = (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
  cpuinfo_isa.i8mm = (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0;
  require(xnn_initialize(nullptr));
  return serve_layers(count);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
