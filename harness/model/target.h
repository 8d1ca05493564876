#pragma once

#include "harness/device/device.h"
#include "harness/model/fusion.h"
#include "harness/model/layout_choice.h"
#include "harness/tune/lookup.h"

namespace fuselab {

// The kernels that a graph may use, and which of them takes a case.
class Target {
 public:
  using Usable = std::function<std::vector<Variant>(const PlannedCase&)>;

  // A user's kernel comes before the built-in ones, and replaces one of its name.
  Target(Kernels own, Usable usable) : own_(std::move(own)), usable_(std::move(usable)) {}

  // The case with the variants that can run it, the default first. If a user's kernel can, only its own.
  const PlannedCase& plan(const Case& c);

  // No kernel takes the fused case, or fusing would keep a user's kernel from running.
  Objection objection();
  // The layout that a user's kernel takes, or else the one that the table was tuned in, or else the usual
  // one.
  LayoutPreference layout_preference(const Table& table);
  // Why a user's kernel has no variant for any of the graph's nodes.
  std::string why_unused(const Manifest& kernel, const Graph& graph);

 private:
  bool is_own(const Manifest* kernel) const;
  const Manifest* own_kernel_for(const Case& c);

  Kernels own_;
  Usable usable_;
  std::map<const Operator*, Kernels> kernels_;
  std::map<std::string, PlannedCase> plans_;
};

}  // namespace fuselab
