// Prints the median nanoseconds of XNNPACK and of oneDNN for a 3x3 depthwise convolution with bias and relu6,
// in f32 and NHWC, on every processor and from cold caches. Arguments: BATCH CHANNELS SIDE STRIDE.
#include <emmintrin.h>
#include <xnnpack.h>

#include <algorithm>
#include <chrono>
#include <dnnl.hpp>
#include <iostream>

namespace {

constexpr int kSamples = 15;
constexpr std::size_t kFloatsOfLine = 16;

struct Layer {
  int batch;
  int channels;
  int side;
  int stride;
  int out = (side - 1) / stride + 1;
  std::vector<float> src = filled(batch * side * side * channels);
  std::vector<float> dst = filled(batch * out * out * channels);
  std::vector<float> weights = filled(9 * channels);
  std::vector<float> bias = filled(channels);

  // XNNPACK may read a little past the end.
  static std::vector<float> filled(int count) {
    std::vector<float> values(count + kFloatsOfLine, 0.5F);
    return values;
  }

  template <typename Run>
  std::int64_t median_nanoseconds(const Run& run) const {
    std::vector<std::int64_t> samples;
    run();
    for (int sample = 0; sample < kSamples; ++sample) {
      for (const std::vector<float>* tensor : {&src, &dst}) {
        for (std::size_t at = 0; at < tensor->size(); at += kFloatsOfLine) _mm_clflush(&(*tensor)[at]);
      }
      _mm_mfence();
      const auto start = std::chrono::steady_clock::now();
      run();
      samples.push_back(std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count());
    }
    std::ranges::sort(samples);
    return samples[kSamples / 2];
  }
};

void require(xnn_status status) {
  if (status != xnn_status_success) throw std::runtime_error("XNNPACK gave status " + std::to_string(status));
}

std::int64_t time_xnnpack(Layer& layer) {
  require(xnn_initialize(nullptr));
  pthreadpool_t pool = pthreadpool_create(0);
  xnn_operator_t op = nullptr;
  require(xnn_create_convolution2d_nhwc_f32(
      1, 1, 1, 1, 3, 3, layer.stride, layer.stride, 1, 1, layer.channels, 1, 1, layer.channels,
      layer.channels, layer.weights.data(), layer.bias.data(), 0, 6, XNN_FLAG_DEPTHWISE_CONVOLUTION, &op));
  require(xnn_setup_convolution2d_nhwc_f32(op, layer.batch, layer.side, layer.side, layer.src.data(),
                                           layer.dst.data(), pool));
  const std::int64_t time = layer.median_nanoseconds([&] { require(xnn_run_operator(op, pool)); });
  xnn_delete_operator(op);
  pthreadpool_destroy(pool);
  return time;
}

std::int64_t time_onednn(Layer& layer) {
  using dnnl::memory;
  using Tag = memory::format_tag;
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto f32 = memory::data_type::f32;
  const memory src({{layer.batch, layer.channels, layer.side, layer.side}, f32, Tag::nhwc}, engine,
                   layer.src.data());
  const memory dst({{layer.batch, layer.channels, layer.out, layer.out}, f32, Tag::nhwc}, engine,
                   layer.dst.data());
  const memory bias({{layer.channels}, f32, Tag::a}, engine, layer.bias.data());
  dnnl::post_ops relu6;
  relu6.append_eltwise(1, dnnl::algorithm::eltwise_bounded_relu, 6, 0);
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(relu6);
  const dnnl::convolution_forward::primitive_desc plan({dnnl::prop_kind::forward_inference,
                                                        dnnl::algorithm::convolution_direct,
                                                        src.get_desc(),
                                                        {{layer.channels, 1, 1, 3, 3}, f32, Tag::any},
                                                        bias.get_desc(),
                                                        dst.get_desc(),
                                                        {layer.stride, layer.stride},
                                                        {1, 1},
                                                        {1, 1}},
                                                       attributes, engine);
  // All weights are equal, so their layout does not matter.
  layer.weights.resize(plan.weights_desc().get_size() / sizeof(float), 0.5F);
  const memory weights(plan.weights_desc(), engine, layer.weights.data());
  const dnnl::convolution_forward convolution(plan);
  return layer.median_nanoseconds([&] {
    convolution.execute(
        stream,
        {{DNNL_ARG_SRC, src}, {DNNL_ARG_WEIGHTS, weights}, {DNNL_ARG_BIAS, bias}, {DNNL_ARG_DST, dst}});
    stream.wait();
  });
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv, argv + argc);
  Layer layer{std::stoi(words.at(1)), std::stoi(words.at(2)), std::stoi(words.at(3)), std::stoi(words.at(4))};
  std::cout << time_xnnpack(layer) << " " << time_onednn(layer) << "\n";
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
