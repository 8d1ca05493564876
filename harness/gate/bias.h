#pragma once

#include <array>
#include <optional>
#include <string>

#include "reference/common/case.h"
#include "reference/common/draw.h"
#include "reference/tensor/expected.h"

namespace fuselab {

// A sign test on the launches that had misrounded elements. A right kernel has none, and one that rounds
// twice has them on both sides. Each launch counts once, since its elements may share an error, such as that
// of a row's scale.
class BiasTest {
 public:
  // Other kinds repeat the same few values in every launch.
  static bool takes(InputKind kind) {
    return kind == InputKind::ordinary || kind == InputKind::wide || kind == InputKind::one_sign ||
           kind == InputKind::sparse;
  }

  void add(const ErrorStatistics& launch, const Case& c);
  // A case on which further launches may well show a bias; null if the launches so far give no such sign.
  const Case* suspect() const { return shown_on_ && side_with_lead(1) ? &*shown_on_ : nullptr; }
  // For people; nothing unless the bias is certain.
  std::optional<std::string> finding() const;

 private:
  std::optional<std::size_t> side_with_lead(int lead) const;

  // By Side.
  std::array<int, 4> launches_{};
  std::optional<Case> shown_on_;
};

}  // namespace fuselab
