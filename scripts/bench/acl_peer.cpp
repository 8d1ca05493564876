// Counts the instructions of Arm Compute Library's functions. The library chooses each one's method.
#include <arm_compute/function_info/MatMulInfo.h>
#include <arm_compute/runtime/NEON/NEFunctions.h>
#include <arm_compute/runtime/NEON/NEScheduler.h>
#include <arm_compute/runtime/Tensor.h>

#include <cstring>
#include <deque>
#include <map>

#include "peer_layer.h"

namespace {

using namespace arm_compute;
using Kind = ActivationLayerInfo::ActivationFunction;

ActivationLayerInfo activation_of(const Layer& layer) {
  // It has no hard sigmoid, and is charged only for the clamp.
  static const std::map<std::string, ActivationLayerInfo> activations{
      {"identity", {}},
      {"relu", Kind::RELU},
      {"relu6", {Kind::BOUNDED_RELU, 6}},
      {"hard_sigmoid", {Kind::BOUNDED_RELU, 1}},
      {"hard_swish", Kind::HARD_SWISH},
      {"gelu", Kind::GELU},
      {"logistic", Kind::LOGISTIC},
      {"tanh", {Kind::TANH, 1, 1}}};
  return activations.at(layer.activation);
}

class Bench {
 public:
  explicit Bench(const std::string& dtype)
      : type_(dtype == "f32"    ? DataType::F32
              : dtype == "int8" ? DataType::QASYMM8_SIGNED
                                : DataType::QASYMM8) {}

  Tensor* data(const TensorShape& shape, float scale = 0.05F) { return tensor(shape, type_, {scale, 3}); }
  Tensor* variable(const TensorShape& shape) {
    Tensor* const made = data(shape);
    made->info()->set_are_values_constant(false);
    return made;
  }
  // With `scales` of 0, 8-bit weights have one scale.
  Tensor* weights(const TensorShape& shape, unsigned scales) {
    if (type_ != DataType::QASYMM8_SIGNED || scales == 0) return tensor(shape, type_, {0.01F, 0});
    return tensor(shape, DataType::QSYMM8_PER_CHANNEL, std::vector<float>(scales, 0.01F));
  }
  Tensor* channels(unsigned count) {
    return tensor(TensorShape(count), is_data_type_float(type_) ? type_ : DataType::S32, {});
  }

  template <typename Function, typename... Arguments>
  void add(const Arguments&... arguments) {
    auto function = std::make_unique<Function>();
    function->configure(arguments...);
    functions_.push_back(std::move(function));
  }

  // The first run prepares the weights, which fuselab does not count either.
  std::int64_t count() {
    for (Tensor& one : tensors_) {
      one.allocator()->allocate();
      std::memset(one.buffer(), 0, one.info()->total_size());
    }
    const auto run = [&] {
      for (const auto& function : functions_) function->run();
    };
    run();
    return instructions_of(run);
  }

 private:
  Tensor* tensor(const TensorShape& shape, DataType type, const QuantizationInfo& quantization) {
    TensorInfo info(shape, 1, type, quantization);
    info.set_data_layout(DataLayout::NHWC);
    tensors_.emplace_back().allocator()->init(info);
    return &tensors_.back();
  }

  DataType type_;
  std::deque<Tensor> tensors_;
  std::vector<std::unique_ptr<IFunction>> functions_;
};

// Gives whether the function has applied the activation.
bool add_function(Bench& bench, const Layer& layer, Tensor* dst) {
  const ActivationLayerInfo activation = activation_of(layer);
  const PadStrideInfo window(layer.stride, layer.stride, layer.padding, layer.padding);
  const unsigned c = layer.c;
  const unsigned outputs = layer.out_c();
  const TensorShape shape(c, layer.w, layer.h);
  Tensor* const src = bench.variable(shape);
  if (layer.op == "conv") {
    bench.add<NEConvolutionLayer>(src, bench.weights({c, layer.kernel, layer.kernel, outputs}, outputs),
                                  bench.channels(outputs), dst, window, WeightsInfo(), Size2D(1, 1),
                                  activation);
  } else if (layer.op == "depthwise") {
    bench.add<NEDepthwiseConvolutionLayer>(src, bench.weights({c, layer.kernel, layer.kernel}, c),
                                           bench.channels(c), dst, window, 1, activation);
  } else if (layer.op == "fully_connected") {
    FullyConnectedLayerInfo info;
    if (layer.activation == "relu") info.activation_info = activation;
    bench.add<NEFullyConnectedLayer>(src, bench.weights({c, outputs}, 0), bench.channels(outputs), dst, info);
    return info.activation_info.enabled();
  } else if (layer.op == "matmul" || layer.op == "matmul_transposed") {
    const bool transposed = layer.op != "matmul";
    bench.add<NEMatMul>(src, bench.variable({transposed ? c : outputs, transposed ? outputs : c, layer.h}),
                        dst, MatMulInfo().adj_rhs(transposed), CpuMatMulSettings());
  } else if (layer.op == "add") {
    bench.add<NEArithmeticAddition>(src, bench.data(shape, 0.04F), dst, ConvertPolicy::SATURATE);
    return false;
  } else if (layer.op == "mul") {
    bench.add<NEPixelWiseMultiplication>(src, bench.data({c}), dst, 1.0F, ConvertPolicy::SATURATE,
                                         RoundingPolicy::TO_ZERO);
  } else if (layer.op == "max_pool" || layer.op == "average_pool") {
    const PoolingType type = layer.op == "max_pool" ? PoolingType::MAX : PoolingType::AVG;
    bench.add<NEPoolingLayer>(src, dst, PoolingLayerInfo(type, layer.kernel, DataLayout::NHWC, window, true));
  } else if (layer.op == "softmax") {
    bench.add<NESoftmaxLayer>(src, dst);
  } else if (layer.op == "batch_norm") {
    bench.add<NEBatchNormalizationLayer>(src, dst, bench.channels(c), bench.channels(c), bench.channels(c),
                                         bench.channels(c), 1e-5F, activation);
  } else if (layer.op == "add_mul_add") {
    bench.add<NEAddMulAdd>(src, bench.data(shape), bench.channels(c), bench.channels(c), nullptr, dst,
                           ConvertPolicy::SATURATE, activation);
  } else if (layer.op == "activation") {
    bench.add<NEActivationLayer>(src, dst, activation);
  } else {
    throw Unsupported("no such operator");
  }
  return true;
}

std::int64_t count(const Layer& layer) {
  if (layer.dtype == "f16") throw Unsupported("Debian's build crashes on f16");
  Bench bench(layer.dtype);
  Tensor* const dst =
      bench.data({layer.out_c(), layer.outputs_along(layer.w), layer.outputs_along(layer.h)}, 0.07F);
  if (!add_function(bench, layer, dst) && layer.activation != "identity")
    bench.add<NEActivationLayer>(dst, nullptr, activation_of(layer));
  return bench.count();
}

}  // namespace

int main() try {
  NEScheduler::get().set_num_threads(1);
  return serve_layers(count);
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
