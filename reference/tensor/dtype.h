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

enum class DType : std::uint8_t { f32, f16, qasymm8, qasymm8_signed, u8, s16, s32 };

struct DTypeTraits {
  std::string_view name;
  std::int64_t bytes;
  double lowest;
  double highest;
  // Floats only: significant bits, and the smallest magnitude that cannot be flushed to zero.
  int precision = 0;
  double least_normal = 0;
};

inline constexpr std::array<DTypeTraits, 7> kDTypes{{
    {"f32", 4, -0x1.fffffep127, 0x1.fffffep127, 24, 0x1p-126},
    {"f16", 2, -65504, 65504, 11, 0x1p-14},
    {"qasymm8", 1, 0, 255},
    {"qasymm8_signed", 1, -128, 127},
    {"u8", 1, 0, 255},
    {"s16", 2, -32768, 32767},
    {"s32", 4, -2147483648.0, 2147483647.0},
}};

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

constexpr const DTypeTraits& traits(DType type) { return kDTypes[static_cast<std::size_t>(type)]; }
constexpr bool is_float(DType type) { return type == DType::f32 || type == DType::f16; }
constexpr bool is_quantized(DType type) { return type == DType::qasymm8 || type == DType::qasymm8_signed; }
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
  return binade * (type == DType::f32 ? 0x1p-23 : 0x1p-10);
}

// The nearest value that the type can hold.
inline double nearest(double value, DType type) {
  if (type == DType::f32) return static_cast<float>(value);
  if (type == DType::f16) return half_to_float(double_to_half(value));
  return saturate(std::nearbyint(value), type);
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
  switch (type) {
    case DType::f32:
      return load_raw<float>(data, index);
    case DType::f16:
      return half_to_float(load_raw<std::uint16_t>(data, index));
    case DType::qasymm8_signed:
      return load_raw<std::int8_t>(data, index);
    case DType::s16:
      return load_raw<std::int16_t>(data, index);
    case DType::s32:
      return load_raw<std::int32_t>(data, index);
    default:
      return load_raw<std::uint8_t>(data, index);
  }
}

// Stores the nearest value. An integer type needs a number, not NaN.
inline void store_element(std::byte* data, std::int64_t index, DType type, double value) {
  if (type == DType::f32) return store_raw(data, index, static_cast<float>(value));
  if (type == DType::f16) return store_raw(data, index, double_to_half(value));
  const auto whole = static_cast<std::int32_t>(nearest(value, type));
  if (type == DType::s32) return store_raw(data, index, whole);
  if (type == DType::s16) return store_raw(data, index, static_cast<std::int16_t>(whole));
  store_raw(data, index, static_cast<std::uint8_t>(whole));
}

}  // namespace fuselab
