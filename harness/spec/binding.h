#pragma once

#include "harness/spec/ids.h"
#include "harness/spec/resolved_case.h"

namespace fuselab {

inline constexpr double kLargestPadding = 1 << 20;

// A manifest's expression has a value that cannot be used for this case.
class ManifestError : public InputError {
 public:
  ManifestError(const std::string& message, bool out_of_range)
      : InputError(message), out_of_range_(out_of_range) {}
  // The value is whole, but too large for its type.
  bool out_of_range() const { return out_of_range_; }

 private:
  bool out_of_range_;
};

// The first field whose value the kernel's `supports` does not list; nothing if it lists them all.
std::optional<std::string> unsupported_field(const Manifest& kernel, const ResolvedCase& resolved);

// A variant applied to a case: gives the names in the manifest's expressions their values.
class Binding {
 public:
  Binding(const Variant& variant, const ResolvedCase& resolved) : variant_(variant), resolved_(resolved) {}

  const Variant& variant() const { return variant_; }
  const Manifest& kernel() const { return *variant_.kernel; }
  const ResolvedCase& resolved() const { return resolved_; }

  double value_of(const Symbol& symbol) const;
  double evaluate(const Expression& expression) const;
  // Throws ManifestError unless the value is whole and within the limits.
  std::int64_t whole(const Expression& expression, double least, double most) const;
  // By the parameter's position. Throws ManifestError for one that is not finite.
  std::map<std::size_t, double> values_of(const DeviceDefault& stated) const;
  void set_share(std::int64_t begin, std::int64_t end) { share_ = {begin, end}; }

  // The first entry of `requires` that does not hold. While the quantization is still open, entries
  // that mention it are passed over.
  const Expression* broken_requirement(bool quantization_is_open = false) const;

  // Where a tensor lies in its buffer, with the case's spacing and the manifest's padding.
  const Buffer& buffer(std::size_t tensor) const;

 private:
  double quantization_value(const Symbol& symbol) const;
  double tensor_value(const Symbol& symbol) const;
  Buffer lay_out(std::size_t tensor, bool with_padding) const;

  const Variant& variant_;
  const ResolvedCase& resolved_;
  std::array<std::int64_t, 2> share_{};
  bool ignores_padding_ = false;
  mutable std::map<std::size_t, Buffer> buffers_;
};

}  // namespace fuselab
