// Prints the instructions that one run of an Arm Compute Library function executes, on a 1x56x56x32 NHWC
// tensor and one thread. It runs under fuselab-count. Arguments: WORK TYPE.
#include <arm_compute/runtime/NEON/NEScheduler.h>
#include <arm_compute/runtime/NEON/functions/NEActivationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEAddMulAdd.h>
#include <arm_compute/runtime/NEON/functions/NEArithmeticAddition.h>
#include <arm_compute/runtime/NEON/functions/NEBatchNormalizationLayer.h>
#include <arm_compute/runtime/NEON/functions/NEDepthwiseConvolutionLayer.h>
#include <arm_compute/runtime/Tensor.h>

#include <cstring>
#include <deque>
#include <iostream>

#include "harness/device/worker/counter/markers.h"

namespace {

using namespace arm_compute;
using Kind = ActivationLayerInfo::ActivationFunction;

class Bench {
 public:
  explicit Bench(DataType type) : type_(type) {}

  Tensor* image() { return tensor(TensorShape(32U, 56U, 56U), type_); }
  Tensor* weights() { return tensor(TensorShape(32U, 3U, 3U), type_); }
  Tensor* channels() { return tensor(TensorShape(32U), type_ == DataType::QASYMM8 ? DataType::S32 : type_); }

  // The first run prepares the weights, which fuselab does not count either.
  std::uint64_t count(std::initializer_list<IFunction*> functions) {
    for (Tensor& one : tensors_) {
      one.allocator()->allocate();
      std::memset(one.buffer(), 0x3c, one.info()->total_size());
    }
    const auto run = [&] {
      for (IFunction* function : functions) function->run();
    };
    run();
    const std::int64_t overhead = fuselab::counter::count_instructions([] {});
    return fuselab::counter::count_instructions(run) - overhead;
  }

 private:
  Tensor* tensor(const TensorShape& shape, DataType type) {
    TensorInfo info(shape, 1, type, QuantizationInfo(0.05F, 0));
    info.set_data_layout(DataLayout::NHWC);
    tensors_.emplace_back().allocator()->init(info);
    return &tensors_.back();
  }

  DataType type_;
  std::deque<Tensor> tensors_;
};

std::uint64_t count(const std::string& work, Bench bench) {
  const ActivationLayerInfo relu6(Kind::BOUNDED_RELU, 6);
  Tensor* const src = bench.image();
  Tensor* const dst = bench.image();
  NEActivationLayer activation;
  if (work == "add") {
    // Its NEON addition takes no activation.
    NEArithmeticAddition add;
    add.configure(src, bench.image(), dst, ConvertPolicy::SATURATE);
    activation.configure(dst, nullptr, relu6);
    return bench.count({&add, &activation});
  }
  if (work == "batch_norm") {
    NEBatchNormalizationLayer norm;
    norm.configure(src, dst, bench.channels(), bench.channels(), bench.channels(), bench.channels(), 1e-5F,
                   relu6);
    return bench.count({&norm});
  }
  if (work == "add_mul_add") {
    NEAddMulAdd fused;
    fused.configure(src, bench.image(), bench.channels(), bench.channels(), nullptr, dst,
                    ConvertPolicy::SATURATE, relu6);
    return bench.count({&fused});
  }
  if (work == "depthwise") {
    NEDepthwiseConvolutionLayer depthwise;
    depthwise.configure(src, bench.weights(), bench.channels(), dst, PadStrideInfo(1, 1, 1, 1), 1, relu6);
    return bench.count({&depthwise});
  }
  activation.configure(src, dst, ActivationLayerInfo(work == "tanh" ? Kind::TANH : Kind::LOGISTIC, 1, 1));
  return bench.count({&activation});
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  const DataType type = words.at(2) == "f32"   ? DataType::F32
                        : words.at(2) == "f16" ? DataType::F16
                                               : DataType::QASYMM8;
  NEScheduler::get().set_num_threads(1);
  std::cout << count(words.at(1), Bench(type)) << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
