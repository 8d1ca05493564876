#pragma once

#include <compare>
#include <string>

namespace fuselab {

// A moment as RFC 3339 spells it. Moments compare by their time, whatever their zones.
class Timestamp {
 public:
  // Earlier than any other.
  Timestamp() = default;
  // Throws std::invalid_argument.
  explicit Timestamp(std::string text);
  static Timestamp now();

  const std::string& text() const { return text_; }
  bool operator==(const Timestamp& other) const { return seconds_ == other.seconds_; }
  auto operator<=>(const Timestamp& other) const { return seconds_ <=> other.seconds_; }

 private:
  std::string text_;
  double seconds_ = -1e300;
};

}  // namespace fuselab
