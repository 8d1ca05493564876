#include "harness/cli/dry_run.h"

#include <fmt/format.h>

#include "harness/cli/console.h"
#include "harness/cli/duties.h"
#include "harness/spec/macros.h"
#include "harness/spec/quantization_fit.h"

namespace fuselab {
namespace {

std::string build_text(const Case& c, const Variant& variant) {
  std::string text = "\t" + variant.kernel->source.path.string();
  for (const InputKind kind : input_kinds(c.dtype)) {
    QuantizationFit fit(c, kind);
    const ResolvedCase* resolved = fit.for_variant(variant);
    if (resolved == nullptr) continue;
    for (const auto& [name, value] : macros_for(Binding(variant, *resolved)))
      text += fmt::format("\t-D{}={}", name, value);
    break;
  }
  return text;
}

}  // namespace

Exit print_plan(const std::vector<PlannedCase>& plan, const std::set<Backend>& backends, bool show_macros) {
  std::int64_t cases = 0;
  std::int64_t variants = 0;
  bool all_claimed = true;
  for (const PlannedCase& planned : plan) {
    if (planned.filtered_out) continue;
    ++cases;
    const std::int64_t before = variants;
    for (const Variant& variant : planned.variants) {
      if (!backends.contains(variant.kernel->backend)) continue;
      ++variants;
      print_line(planned.id + "/" + variant_id(variant) +
                 (show_macros ? build_text(planned.c, variant) : ""));
    }
    if (variants > before) continue;
    all_claimed = false;
    print_warning(
        fmt::format("nothing would be checked for {}: {}", planned.id, describe_unclaimed(planned)));
  }
  print_line(counted(cases, "case") + ", " + counted(variants, "variant"));
  return all_claimed && variants > 0 ? Exit::passed : Exit::unchecked;
}

}  // namespace fuselab
