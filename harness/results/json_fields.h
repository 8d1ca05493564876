#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "harness/results/status.h"
#include "harness/spec/case_json.h"
#include "harness/support/timestamp.h"

namespace fuselab {

// A stored struct lists its keys once, in `fields`, and that list serves both reading and writing.
enum class Key : std::uint8_t {
  // Written unless it is empty, false or 0.
  optional,
  // Always written, though a file may lack it.
  written,
  required,
};

// Paths are absolute in memory. A file holds them relative to its own folder, so that they survive a move
// of the checkout and tell nothing of the folders above it.
Path folder_of(const Path& file);

// A case as a config would state it. Replays and graphs store operators that no config has.
class CaseRecord {
 public:
  CaseRecord() = default;
  explicit CaseRecord(Json json);

  const Json& json() const { return *json_; }
  std::string op() const { return json_->value("op", ""); }
  std::string dtype() const { return json_->value("dtype", "f32"); }

 private:
  std::shared_ptr<const Json> json_ = std::make_shared<const Json>(Json::object());
};

template <typename Value>
concept JsonOptional = requires(Value value) { value.has_value(); };
template <typename Value>
concept JsonMap = requires { typename Value::mapped_type; };
template <typename Value>
concept JsonList = requires(Value value) { value.emplace_back(); };

class JsonWriter {
 public:
  explicit JsonWriter(const Path& folder) : folder_(folder) {}

  template <typename Value>
  void operator()(const char* key, const Value& value, Key presence = Key::optional) {
    Json json = write(value);
    const bool is_blank = json.empty() || json == false || json == 0 ||
                          (json.is_string() && json.get_ref<std::string&>().empty());
    if (presence != Key::optional || !is_blank) object_[key] = std::move(json);
  }

  // An object in the file whose members belong to the enclosing struct.
  void group(const char* key, bool is_present, const auto& fields) {
    if (!is_present) return;
    JsonWriter inner(folder_);
    fields(inner);
    object_[key] = std::move(inner.object_);
  }

  // The members with text that no key names.
  void others(const std::map<std::string, std::string>& texts, const Names& /*named*/) {
    for (const auto& [key, text] : texts) object_[key] = text;
  }

  template <typename Value>
  Json write(const Value& value) const {
    if constexpr (std::is_same_v<Value, Json> || std::is_same_v<Value, std::string> ||
                  std::is_integral_v<Value>) {
      return value;
    } else if constexpr (std::is_same_v<Value, double>) {
      // JSON has no infinity and no NaN.
      return std::isfinite(value) ? Json(value) : Json(fmt::format("{}", value));
    } else if constexpr (NamedEnum<Value>) {
      return name_of(value);
    } else if constexpr (std::is_same_v<Value, Timestamp>) {
      return value.text();
    } else if constexpr (std::is_same_v<Value, Path>) {
      return value.lexically_proximate(folder_).string();
    } else if constexpr (std::is_same_v<Value, CaseRecord>) {
      Json json = value.json();
      if (json.contains("inputs")) {
        for (Json& file : json["inputs"]) file = write(Path(file.get<std::string>()));
      }
      return json;
    } else if constexpr (JsonOptional<Value>) {
      return value ? write(*value) : Json();
    } else if constexpr (JsonMap<Value>) {
      Json object = Json::object();
      for (const auto& [key, element] : value) object[key] = write(element);
      return object;
    } else if constexpr (JsonList<Value>) {
      Json array = Json::array();
      for (const auto& element : value) array.push_back(write(element));
      return array;
    } else {
      JsonWriter inner(folder_);
      Value::fields(value, inner);
      return std::move(inner.object_);
    }
  }

 private:
  const Path& folder_;
  Json object_ = Json::object();
};

// A struct may have a `validate`, which runs once it is read and throws std::invalid_argument.
class JsonReader {
 public:
  // `place` grows and shrinks as reading goes on, so that it names the value that an exception is about.
  JsonReader(const Json& json, const Path& folder, std::string& place)
      : json_(json), folder_(folder), place_(place) {}

  template <typename Value>
  void operator()(const char* key, Value& value, Key presence = Key::optional) {
    expect(presence != Key::required || json_.contains(key), "the key '{}' is missing", key);
    group(key, true, [&](JsonReader& inner) {
      if (presence == Key::required || !inner.json_.is_null()) inner.read(value);
    });
  }

  void group(const char* key, bool /*is_present*/, const auto& fields) {
    expect(json_.is_object(), "expected an object");
    if (const auto found = json_.find(key); found != json_.end())
      enter(*found, std::string(".") + key, fields);
  }

  void others(std::map<std::string, std::string>& texts, const Names& named) const {
    for (const auto& [key, value] : json_.items()) {
      if (value.is_string() && !contains(named, key)) texts[key] = value;
    }
  }

  template <typename Value>
  void read(Value& value) {
    if constexpr (std::is_same_v<Value, Json>) {
      expect(json_.is_object(), "expected an object");
      value = json_;
    } else if constexpr (std::is_same_v<Value, bool>) {
      expect(json_.is_boolean(), "expected true or false");
      value = json_;
    } else if constexpr (std::is_integral_v<Value>) {
      expect(json_.is_number() && json_ >= 0 && json_ <= 0x1p53, "expected a number from 0 to 2^53");
      value = std::llround(json_.get<double>());
    } else if constexpr (std::is_same_v<Value, double>) {
      value = real();
    } else if constexpr (NamedEnum<Value>) {
      const Names& names = names_of(value);
      const auto found = std::ranges::find(names, text());
      if (found == names.end() && names.front() != "other")
        throw std::invalid_argument(unknown_name("value", text(), names));
      value = static_cast<Value>(found == names.end() ? 0 : found - names.begin());
    } else if constexpr (std::is_same_v<Value, std::string> || std::is_same_v<Value, Timestamp>) {
      value = Value(text());
    } else if constexpr (std::is_same_v<Value, Path>) {
      value = (folder_ / text()).lexically_normal();
    } else if constexpr (std::is_same_v<Value, CaseRecord>) {
      read_case(value);
    } else if constexpr (JsonOptional<Value>) {
      read(value.emplace());
    } else if constexpr (JsonMap<Value>) {
      expect(json_.is_object(), "expected an object");
      for (const auto& member : json_.items()) (*this)(member.key().c_str(), value[member.key()]);
    } else if constexpr (JsonList<Value>) {
      expect(json_.is_array(), "expected an array");
      for (const Json& element : json_)
        enter(element, fmt::format("[{}]", value.size()),
              [&](JsonReader& inner) { inner.read(value.emplace_back()); });
    } else {
      Value::fields(value, *this);
      if constexpr (requires { value.validate(); }) value.validate();
    }
  }

 private:
  void enter(const Json& json, const std::string& step, const auto& visit) {
    place_ += step;
    JsonReader inner(json, folder_, place_);
    visit(inner);
    place_.resize(place_.size() - step.size());
  }

  static void expect(bool holds, const char* complaint, const char* detail = "");
  const std::string& text() const;
  double real() const;
  void read_case(CaseRecord& record);

  const Json& json_;
  const Path& folder_;
  std::string& place_;
};

// `folder` is that of the file which will hold it.
template <typename Value>
Json to_json(const Value& value, const Path& folder) {
  return JsonWriter(folder).write(value);
}

// Throws InputError with the place and the cause.
template <typename Value>
Value from_json(const JsonNode& node, const Path& folder) {
  std::string place;
  Value value;
  try {
    JsonReader(node.json(), folder, place).read(value);
  } catch (const std::logic_error& error) {
    throw InputError(fmt::format("{}{}: {}", node.place(), place, error.what()));
  }
  return value;
}

}  // namespace fuselab
