#include "harness/tune/set_cover.h"

#include <algorithm>
#include <map>
#include <optional>

namespace fuselab {
namespace {

// Of lists that are looked at, which takes about a second.
constexpr std::size_t kMostCoverWork = 5'000'000;

// Branch and bound, whose first descent is greedy.
class CoverSearch {
 public:
  std::set<std::string> run(const std::vector<const Names*>& lists) {
    search(lists);
    return {best_.value().begin(), best_.value().end()};
  }

 private:
  void search(const std::vector<const Names*>& open) {
    work_ += open.size();
    if (best_ && (chosen_.size() + (open.empty() ? 0 : 1) >= best_->size() || work_ > kMostCoverWork)) return;
    if (open.empty()) {
      best_ = chosen_;
      return;
    }
    std::multimap<std::size_t, std::pair<std::string, std::vector<const Names*>>> by_rest;
    for (const std::string& name : *std::ranges::min(open, {}, &Names::size)) {
      std::vector<const Names*> rest = open;
      std::erase_if(rest, [&](const Names* list) { return contains(*list, name); });
      work_ += open.size();
      by_rest.insert({rest.size(), {name, rest}});
    }
    for (const auto& [size, branch] : by_rest) {
      chosen_.push_back(branch.first);
      search(branch.second);
      chosen_.pop_back();
    }
  }

  Names chosen_;
  std::optional<Names> best_;
  std::size_t work_ = 0;
};

}  // namespace

std::set<std::string> fewest_that_cover(const std::vector<Names>& lists) {
  // Lists that share no name, even through others, are searched apart.
  std::vector<std::pair<std::set<std::string>, std::vector<const Names*>>> parts;
  for (const Names& list : lists) {
    decltype(parts)::value_type joined{{list.begin(), list.end()}, {&list}};
    std::erase_if(parts, [&](const auto& part) {
      if (std::ranges::none_of(list, [&](const std::string& name) { return part.first.contains(name); }))
        return false;
      joined.first.insert(part.first.begin(), part.first.end());
      joined.second.insert(joined.second.begin(), part.second.begin(), part.second.end());
      return true;
    });
    parts.push_back(std::move(joined));
  }
  std::set<std::string> kept;
  for (const auto& part : parts) kept.merge(CoverSearch().run(part.second));
  return kept;
}

}  // namespace fuselab
