#pragma once

#include "harness/gate/device_variants.h"
#include "harness/results/result.h"
#include "harness/tune/space.h"

namespace fuselab {

// The variants among which one case is tuned on one device, as the points of a Space. Its first parameter is
// the kernel, and kernels share the parameters that have the same name.
class CaseSpace {
 public:
  CaseSpace(const PlannedCase& planned, const Device& device);
  CaseSpace(const CaseSpace&) = delete;
  CaseSpace& operator=(const CaseSpace&) = delete;
  ~CaseSpace() = default;

  const Space& space() const { return space_; }
  // In the order of the space's listed points. The first is the default.
  const std::vector<Variant>& listed() const { return listed_; }
  bool is_listed() const { return unlisted_.empty(); }
  // Unless it is listed, this includes combinations that `requires` rules out.
  std::int64_t size() const;

  // Nothing for a variant that is not in the space.
  std::optional<Space::Point> find(const Variant& variant) const;
  std::optional<Space::Point> find(const VariantRecord& record) const;
  Variant variant_at(const Space::Point& point) const;

 private:
  double threads_of(const Variant& variant) const;
  bool is_tunable(Variant variant) const;
  std::vector<Variant> draw_from(const VariantSpace& from, const Variant* centre, std::size_t count,
                                 Random& random) const;
  Space::Points draw(const Space::Point* centre, std::size_t count, Random& random) const;

  void add_level(std::size_t parameter, double value);
  void add_levels();
  std::vector<double> values_of(const Variant& variant) const;
  std::optional<Space::Point> point_of(const Variant& variant) const;

  const Device& device_;
  ResolvedCase resolved_;
  std::vector<Variant> listed_;
  std::vector<const VariantSpace*> unlisted_;
  std::map<const Manifest*, double> most_threads_;

  std::vector<const Manifest*> kernels_;
  std::map<std::string, std::size_t> position_of_;
  // For each parameter of the space, the value of each level, and the level of each value.
  ValueLists values_;
  std::vector<std::map<double, std::uint32_t>> level_of_;
  Space::Points sorted_;
  Space space_;
};

}  // namespace fuselab
