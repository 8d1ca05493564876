#pragma once

#include <array>
#include <optional>
#include <string>

#include "reference/common/draw.h"
#include "reference/tensor/expected.h"

namespace fuselab {

// A sign test on the launches that had misrounded elements. A right kernel has none, and one that rounds
// twice has them on both sides. Each launch counts once, since its elements may share an error, such as that
// of a row's scale.
class BiasTest {
 public:
  // Other kinds repeat the same few values in every launch.
  static bool takes(InputKind kind) { return kind == InputKind::ordinary || kind == InputKind::sparse; }

  void add(const ErrorStatistics& launch);
  // Further launches may well show a bias.
  bool is_suspected() const { return side_with_lead(1).has_value(); }
  // For people; nothing unless the bias is certain.
  std::optional<std::string> finding() const;

 private:
  std::optional<std::size_t> side_with_lead(int lead) const;

  // By Side.
  std::array<int, 4> launches_{};
};

}  // namespace fuselab
