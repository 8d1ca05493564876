#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>

#include "harness/support/errors.h"
#include "harness/support/files.h"
#include "harness/support/text.h"

namespace fuselab {

using Json = nlohmann::ordered_json;

inline constexpr std::uintmax_t kLargestConfigBytes = 16 << 20;

// A value in a JSON file that knows where it stands, so that every complaint names the file, the
// place and the cause. Keys and names match in any letter case.
class JsonNode {
 public:
  using Members = std::vector<std::pair<std::string, JsonNode>>;

  // Comments and trailing commas are allowed.
  static JsonNode load(const Path& file, std::uintmax_t most_bytes = kLargestConfigBytes);
  // With `take`, each object in the document's array `list` goes to it as soon as it is parsed, and is left
  // out. Held all at once, a long list would take many times the memory of its text.
  static JsonNode parse(std::string text, const Path& file, const std::string& list = "",
                        const std::function<void(const JsonNode&)>& take = nullptr);

  static JsonNode of(Json value, const Path& file);

  // An object or an array in this one's place, whose children keep their own files and places.
  JsonNode with_children(const Members& children) const;

  const Path& file() const;
  // Such as "a.json: $.cases[0].shape".
  std::string place() const;
  [[noreturn]] void fail(std::string_view cause) const;
  [[noreturn]] void fail_type(std::string_view wanted) const;

  bool is_object() const;
  bool is_array() const;
  bool is_string() const;
  bool is_number() const;
  bool is_bool() const;
  const Json& json() const { return *value_; }

  // Fails for any other key, with the nearest of these. "$schema" and "description" are always allowed.
  void allow_keys(Names keys) const;
  // Fails unless "version" is absent or one that this release reads.
  void require_version(std::int64_t newest) const;
  std::optional<JsonNode> find(std::string_view key) const;
  JsonNode at(std::string_view key) const;
  Members members() const;
  std::vector<JsonNode> elements() const;
  // The elements of an array, which must have some, or else the value itself.
  std::vector<JsonNode> one_or_many() const;
  // The elements or members under an optional key.
  std::vector<JsonNode> elements_of(std::string_view key) const;
  Members members_of(std::string_view key) const;

  std::string text() const;
  bool flag() const;
  double number() const;
  // The value under an optional key.
  std::string text_or(std::string_view key, const std::string& absent = "") const;
  bool flag_or(std::string_view key, bool absent) const;
  double number_or(std::string_view key, double absent) const;
  // A finite float32.
  float single() const;
  std::int64_t whole(std::int64_t least, std::int64_t most, std::string_view what = "the value") const;
  // The position of the text among `names`.
  std::size_t one_of(const Names& names, std::string_view what) const;
  // Relative to the JSON file's folder.
  Path path() const;

 private:
  struct Document;
  JsonNode(std::shared_ptr<const Document> document, const Json* value, std::string path);
  JsonNode child(std::size_t position, const Json& value, const std::string& step) const;

  std::shared_ptr<const Document> document_;
  const Json* value_;
  std::string path_;
};

}  // namespace fuselab
