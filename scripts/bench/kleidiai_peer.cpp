// Counts the instructions of KleidiAI's products in f32, in f16 and with 4-bit weights in blocks of 32. Its
// NEON kernels for 8 bits give floats, so they are no peers. The weights are all 0, which needs no packing.
#include <kai/ukernels/matmul/matmul_clamp_f16_f16_f16p/kai_matmul_clamp_f16_f16_f16p16x1biasf16_6x16x8_neon_mla.h>
#include <kai/ukernels/matmul/matmul_clamp_f32_f32_f32p/kai_matmul_clamp_f32_f32_f32p8x1biasf32_6x8x4_neon_mla.h>
#include <kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p1x4_qsi4c32p4x4_1x4_neon_dotprod.h>
#include <kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p1x8_qsi4c32p4x8_1x4x32_neon_dotprod.h>
#include <kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p4x4_qsi4c32p4x4_16x4_neon_dotprod.h>
#include <kai/ukernels/matmul/matmul_clamp_f32_qsi8d32p_qsi4c32p/kai_matmul_clamp_f32_qsi8d32p4x8_qsi4c32p4x8_16x4_neon_i8mm.h>
#include <kai/ukernels/matmul/pack/kai_lhs_quant_pack_qsi8d32p_f32.h>
#include <sys/auxv.h>

#include <algorithm>
#include <vector>

#include "peer_layer.h"

namespace {

constexpr std::size_t kBlock = 32;

struct Product {
  std::size_t m;
  std::size_t n;
  std::size_t k;
  // These are large enough for every packed form.
  std::vector<float> lhs = std::vector<float>(m * k, 1);
  std::vector<float> packed_lhs = std::vector<float>((m + kBlock) * k);
  std::vector<float> packed_rhs = std::vector<float>((n + kBlock) * (k + 1));
  std::vector<float> dst = std::vector<float>(m * n);

  template <typename Multiply>
  std::int64_t count_floats(Multiply multiply, std::size_t bytes) {
    return instructions_of([&] {
      multiply(m, n, k, lhs.data(), k * bytes, packed_rhs.data(), dst.data(), n * bytes, bytes, 0, 6);
    });
  }

  // The input is quantised in groups of `rows`, with `run` terms of each row together.
  template <typename Multiply>
  std::int64_t count_nibbles(Multiply multiply, std::size_t rows, std::size_t run) {
    return instructions_of([&] {
      kai_run_lhs_quant_pack_qsi8d32p_f32(m, k, kBlock, rows, 2 * run, 2, 0, lhs.data(), k * sizeof(float),
                                          packed_lhs.data());
      multiply(m, n, k, kBlock, packed_lhs.data(), packed_rhs.data(), dst.data(), n * sizeof(float),
               sizeof(float), 0, 6);
    });
  }
};

std::int64_t count(const Layer& layer) {
  Product product{std::size_t{layer.h} * layer.w, layer.out_channels, layer.c};
  if (layer.op == "matmul_q4") {
    if (product.m == 1) {
      return std::min(
          product.count_nibbles(kai_run_matmul_clamp_f32_qsi8d32p1x4_qsi4c32p4x4_1x4_neon_dotprod, 1, 4),
          product.count_nibbles(kai_run_matmul_clamp_f32_qsi8d32p1x8_qsi4c32p4x8_1x4x32_neon_dotprod, 1, 8));
    }
    if ((getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0)
      return product.count_nibbles(kai_run_matmul_clamp_f32_qsi8d32p4x8_qsi4c32p4x8_16x4_neon_i8mm, 4, 8);
    return product.count_nibbles(kai_run_matmul_clamp_f32_qsi8d32p4x4_qsi4c32p4x4_16x4_neon_dotprod, 4, 4);
  }
  const bool is_product =
      layer.op == "fully_connected" || (layer.op == "conv" && layer.kernel * layer.stride == 1);
  const bool only_clamps = layer.activation != "hard_swish" && layer.activation != "gelu";
  if (!is_product || !only_clamps || layer.dtype == "int8") throw Unsupported("no such kernel");
  return layer.dtype == "f32"
             ? product.count_floats(kai_run_matmul_clamp_f32_f32_f32p8x1biasf32_6x8x4_neon_mla, 4)
             : product.count_floats(kai_run_matmul_clamp_f16_f16_f16p16x1biasf16_6x16x8_neon_mla, 2);
}

}  // namespace

int main() { return serve_layers(count); }
