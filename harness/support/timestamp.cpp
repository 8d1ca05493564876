#include "harness/support/timestamp.h"

#include <fmt/chrono.h>

#include <cstdlib>
#include <ctime>
#include <stdexcept>

namespace fuselab {

Timestamp::Timestamp(std::string text) : text_(std::move(text)) {
  std::tm parts{};
  char* rest = strptime(text_.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
  const double fraction = rest != nullptr && *rest == '.' ? std::strtod(rest, &rest) : 0;
  if (rest != nullptr && *rest != '\0') rest = strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != '\0')
    throw std::invalid_argument("expected a time such as 2026-01-31T12:00:00Z");
  const auto zone = static_cast<double>(parts.tm_gmtoff);
  seconds_ = static_cast<double>(timegm(&parts)) + fraction - zone;
}

Timestamp Timestamp::now() {
  return Timestamp(fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr))));
}

}  // namespace fuselab
