#include "harness/spec/extends.h"

#include <fmt/format.h>

#include <map>
#include <nlohmann/json.hpp>
#include <set>

namespace fuselab {
namespace {

constexpr std::size_t kMostBases = 16;
constexpr std::size_t kLongestSplicedList = 4096;

// Lists the files in the order in which they apply: each once, and after its own bases.
class BaseList {
 public:
  void add(const JsonNode& file) {
    file.require_version(1);
    for (const JsonNode& name : file.elements_of("extends")) {
      std::error_code error;
      const Path path = std::filesystem::canonical(name.path(), error);
      if (error) name.fail(fmt::format("cannot read {}: {}", name.path().string(), error.message()));
      const auto [entry, is_new] = is_listed_.try_emplace(path, false);
      if (entry->second) continue;
      if (!is_new) name.fail(name.path().string() + " extends itself by way of this file");
      if (is_listed_.size() > kMostBases)
        name.fail(fmt::format("a manifest extends at most {} files, directly or not", kMostBases));
      add(JsonNode::load(name.path()));
      entry->second = true;
    }
    ordered_.push_back(file);
  }

  const std::vector<JsonNode>& ordered() const { return ordered_; }

 private:
  std::map<Path, bool> is_listed_;
  std::vector<JsonNode> ordered_;
};

// In a list, "..." stands for the elements of the list that it replaces.
JsonNode spliced(const JsonNode* base, const JsonNode& list) {
  const std::vector<JsonNode> inherited = base == nullptr    ? std::vector<JsonNode>{}
                                          : base->is_array() ? base->elements()
                                                             : std::vector{*base};
  JsonNode::Members elements;
  for (const JsonNode& element : list.elements()) {
    for (const JsonNode& value : element.json() == "..." ? inherited : std::vector{element})
      elements.emplace_back("", value);
    if (elements.size() > kLongestSplicedList)
      list.fail(fmt::format("with \"...\" a list has at most {} elements", kLongestSplicedList));
  }
  return list.with_children(elements);
}

// A JSON merge patch (RFC 7396) of the value under the key `name`, with keys in any letter case except
// the names of macros. A file that is only extended may remove keys that are not there.
JsonNode patched(const JsonNode* base, const JsonNode& patch, const std::string& name, bool is_last) {
  if (patch.is_array() && std::count(patch.json().begin(), patch.json().end(), "...") > 0)
    return spliced(base, patch);
  if (!patch.is_object()) return patch;
  JsonNode::Members members = base != nullptr && base->is_object() ? base->members() : JsonNode::Members{};
  const auto folded = [&](const std::string& key) { return name == "defines" ? key : to_lower(key); };
  Names keys;
  for (const auto& member : members) keys.push_back(folded(member.first));
  std::set<std::string> seen;
  for (const auto& [key, value] : patch.members()) {
    if (!seen.insert(folded(key)).second) value.fail("this key appears twice");
    const auto position = static_cast<std::size_t>(std::ranges::find(keys, folded(key)) - keys.begin());
    const JsonNode* old = position < keys.size() ? &members[position].second : nullptr;
    if (old == nullptr && value.json().is_null() && is_last)
      value.fail("there is nothing to remove: " + unknown_name("key", key, keys));
    // An object that states a macro or an activation is one value.
    const bool is_whole = value.is_object() && (name == "defines" || name == "supports");
    const JsonNode merged = is_whole ? value : patched(old, value, folded(key), is_last);
    if (old != nullptr) {
      members[position].second = merged;
    } else {
      members.emplace_back(key, merged);
    }
  }
  std::erase_if(members, [](const auto& member) { return member.second.json().is_null(); });
  return patch.with_children(members);
}

}  // namespace

ExtendedManifest resolve_extends(const JsonNode& manifest) {
  BaseList files;
  files.add(manifest);
  if (files.ordered().size() == 1) return {manifest, {}};
  ExtendedManifest extended{JsonNode::of(Json::object(), manifest.file()), {}};
  for (const JsonNode& file : files.ordered()) {
    const bool is_last = &file == &files.ordered().back();
    extended.root = patched(&extended.root, file, "", is_last);
    if (!is_last) extended.bases.push_back(file.file());
  }
  return extended;
}

}  // namespace fuselab
