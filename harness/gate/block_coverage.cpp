#include "harness/gate/block_coverage.h"

#include <fmt/format.h>

#include <utility>

namespace fuselab {

bool BlockCoverage::add(const protocol::Trace& trace, const Case& c) {
  bool is_new = false;
  for (const std::int32_t site : trace.blocks) {
    is_new |= !reached_.at(site);
    reached_[site] = true;
    entered_.insert(program_.sites[site].function);
  }
  for (const protocol::Branch& branch : trace.branches) {
    const auto found = approaches_.find(branch.site);
    if (found == approaches_.end()) {
      approaches_[branch.site] = {branch, c};
      continue;
    }
    Approach& known = found->second;
    // A launch that is cut off right after a comparison has no target for it.
    if (known.branch.target == protocol::Branch::kSeveral || branch.target == -1) continue;
    const bool turns = known.branch.target != -1 && known.branch.target != branch.target;
    // A comparison that only selects a value is always followed by the same block.
    is_new |= turns || (excess_of(branch) * excess_of(known.branch) <= 0 &&
                        excess_of(branch) != excess_of(known.branch));
    if (std::abs(excess_of(branch)) < std::abs(excess_of(known.branch))) known = {branch, c};
    known.branch.target = turns ? protocol::Branch::kSeveral : branch.target;
  }
  return is_new;
}

bool BlockCoverage::is_complete() const {
  for (std::size_t site = 0; site < reached_.size(); ++site) {
    if (!reached_[site] && counts(site)) return false;
  }
  return true;
}

std::vector<std::int32_t> BlockCoverage::one_way_branches() const {
  std::multimap<std::size_t, std::int32_t> by_distance;
  for (const auto& [site, approach] : approaches_) {
    if (approach.branch.target == protocol::Branch::kSeveral) continue;
    const std::size_t function = program_.sites.at(site).function;
    std::size_t nearest = reached_.size();
    for (std::size_t other = function; other < reached_.size() && program_.sites[other].function == function;
         ++other) {
      if (!reached_[other] && counts(other))
        nearest = std::min<std::size_t>(nearest, std::abs(static_cast<std::int32_t>(other) - site));
    }
    by_distance.emplace(nearest, site);
  }
  std::vector<std::int32_t> sites;
  sites.reserve(by_distance.size());
  for (const auto& [distance, site] : by_distance) sites.push_back(site);
  return sites;
}

void BlockCoverage::add_lines(LineMarks& lines) const {
  for (std::size_t site = 0; site < reached_.size(); ++site) {
    if (!counts(site)) continue;
    for (const SourceLine& line : program_.sites[site].lines)
      lines[{program_.source->files.at(line.file).path, line.line}] |= reached_[site];
  }
}

LineCoverage summarise_lines(const LineMarks& lines) {
  LineCoverage coverage{.total = std::ssize(lines)};
  for (auto first = lines.begin(); first != lines.end();) {
    const auto& [place, is_reached] = *first;
    const auto end = std::find_if(first, lines.end(), [&, same = *first](const auto& line) {
      return line.second != same.second || line.first.first != same.first.first;
    });
    const std::int64_t last = std::prev(end)->first.second;
    if (is_reached) {
      coverage.reached += std::distance(first, end);
    } else {
      coverage.never_ran.push_back(fmt::format("{}:{}{}", place.first.filename().string(), place.second,
                                               last > place.second ? fmt::format("-{}", last) : ""));
    }
    first = end;
  }
  return coverage;
}

}  // namespace fuselab
