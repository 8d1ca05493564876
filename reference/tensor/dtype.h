#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string_view>

#include "reference/tensor/half.h"

namespace fuselab {

enum class DType : std::uint8_t { f32, f16, qasymm8, qasymm8_signed, u8, s16, s32, bf16, s8 };

// How an element lies in memory. Several types may share one.
enum class Encoding : std::uint8_t { binary32, binary16, uint8, int8, int16, int32, bfloat16 };

struct DTypeTraits {
  std::string_view name;
  Encoding encoding;
  std::int64_t bytes;
  // Its names in OpenCL C, in C with NEON, and in .npy files.
  std::string_view opencl_name;
  std::string_view neon_name;
  std::string_view npy_name;
  double lowest;
  double highest;
  // It has a scale and a zero point.
  bool quantized = false;
  // Floats only: the step from 1 to the next value, and the smallest magnitude that cannot be flushed to
  // zero.
  double epsilon = 0;
  double least_normal = 0;
};

inline constexpr auto kDTypes = std::to_array<DTypeTraits>({
    {"f32", Encoding::binary32, 4, "float", "float", "<f4", -0x1.fffffep127, 0x1.fffffep127, false, 0x1p-23,
     0x1p-126},
    {"f16", Encoding::binary16, 2, "half", "float16_t", "<f2", -65504, 65504, false, 0x1p-10, 0x1p-14},
    {"qasymm8", Encoding::uint8, 1, "uchar", "uint8_t", "|u1", 0, 255, true},
    {"qasymm8_signed", Encoding::int8, 1, "char", "int8_t", "|i1", -128, 127, true},
    {"u8", Encoding::uint8, 1, "uchar", "uint8_t", "|u1", 0, 255},
    {"s16", Encoding::int16, 2, "short", "int16_t", "<i2", -32768, 32767},
    {"s32", Encoding::int32, 4, "int", "int32_t", "<i4", -2147483648.0, 2147483647.0},
    // NumPy has no bf16, so its files hold floats.
    {"bf16", Encoding::bfloat16, 2, "ushort", "uint16_t", "<f4", -0x1.fep127, 0x1.fep127, false, 0x1p-7,
     0x1p-126},
    {"s8", Encoding::int8, 1, "char", "int8_t", "|i1", -128, 127},
});

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

constexpr const DTypeTraits& traits(DType type) { return kDTypes[static_cast<std::size_t>(type)]; }
constexpr bool is_float(DType type) { return traits(type).epsilon > 0; }
constexpr bool is_quantized(DType type) { return traits(type).quantized; }
constexpr bool is_valid(DType type) { return static_cast<std::size_t>(type) < kDTypes.size(); }

inline double saturate(double value, DType type) {
  return std::clamp(value, traits(type).lowest, traits(type).highest);
}

// The distance between neighbouring values of the type around `value`.
inline double spacing(double value, DType type) {
  if (!is_float(type)) return 1;
  const DTypeTraits& info = traits(type);
  const double magnitude = std::clamp(std::abs(value), info.least_normal, info.highest);
  const auto binade = std::bit_cast<double>(std::bit_cast<std::uint64_t>(magnitude) & 0x7ff0000000000000U);
  return binade * info.epsilon;
}

// The nearest value that the type can hold.
inline double nearest(double value, DType type) {
  switch (traits(type).encoding) {
    case Encoding::binary32:
      return static_cast<float>(value);
    case Encoding::binary16:
      return half_to_float(double_to_half(value));
    case Encoding::bfloat16:
      return bfloat_to_float(double_to_bfloat(value));
    default:
      // The sum has no bits for a fraction. Without SSE4, std::nearbyint is a slow call.
      return std::copysign(saturate(value, type) + 0x1.8p52 - 0x1.8p52, saturate(value, type));
  }
}

template <typename Stored>
Stored load_raw(const std::byte* data, std::int64_t index) {
  Stored value;
  std::memcpy(&value, data + index * static_cast<std::int64_t>(sizeof value), sizeof value);
  return value;
}

template <typename Stored>
void store_raw(std::byte* data, std::int64_t index, Stored value) {
  std::memcpy(data + index * static_cast<std::int64_t>(sizeof value), &value, sizeof value);
}

inline double load_element(const std::byte* data, std::int64_t index, DType type) {
  switch (traits(type).encoding) {
    case Encoding::binary32:
      return load_raw<float>(data, index);
    case Encoding::binary16:
      return half_to_float(load_raw<std::uint16_t>(data, index));
    case Encoding::bfloat16:
      return bfloat_to_float(load_raw<std::uint16_t>(data, index));
    case Encoding::uint8:
      return load_raw<std::uint8_t>(data, index);
    case Encoding::int8:
      return load_raw<std::int8_t>(data, index);
    case Encoding::int16:
      return load_raw<std::int16_t>(data, index);
    case Encoding::int32:
      return load_raw<std::int32_t>(data, index);
  }
  return kNaN;
}

// Stores the nearest value. An integer type needs a number, not NaN.
inline void store_element(std::byte* data, std::int64_t index, DType type, double value) {
  const auto whole = [&] { return static_cast<std::int32_t>(nearest(value, type)); };
  switch (traits(type).encoding) {
    case Encoding::binary32:
      return store_raw(data, index, static_cast<float>(value));
    case Encoding::binary16:
      return store_raw(data, index, double_to_half(value));
    case Encoding::bfloat16:
      return store_raw(data, index, double_to_bfloat(value));
    case Encoding::uint8:
    case Encoding::int8:
      return store_raw(data, index, static_cast<std::uint8_t>(whole()));
    case Encoding::int16:
      return store_raw(data, index, static_cast<std::int16_t>(whole()));
    case Encoding::int32:
      return store_raw(data, index, whole());
  }
}

}  // namespace fuselab
