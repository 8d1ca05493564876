#include "harness/spec/json_node.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

namespace fuselab {
namespace {

constexpr std::size_t kDeepestNesting = 32;
constexpr std::size_t kMostKeys = 4096;

// A first pass that refuses what the parser would take in silence, or only slowly.
class Screen final : public nlohmann::json_sax<Json> {
 public:
  explicit Screen(std::string file) : file_(std::move(file)) {}

  bool null() override { return next(); }
  bool boolean(bool /*value*/) override { return next(); }
  bool number_integer(number_integer_t /*value*/) override { return next(); }
  bool number_unsigned(number_unsigned_t /*value*/) override { return next(); }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return next(); }
  bool string(string_t& /*value*/) override { return next(); }
  bool binary(binary_t& /*value*/) override { return next(); }
  bool start_object(std::size_t /*size*/) override { return open(false); }
  bool start_array(std::size_t /*size*/) override { return open(true); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }

  bool key(string_t& name) override {
    Level& level = levels_.back();
    level.key = name;
    if (!level.keys.insert(name).second) fail("this key appears twice");
    if (level.keys.size() > kMostKeys) fail(fmt::format("an object has at most {} keys", kMostKeys));
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const nlohmann::json::exception& error) override {
    const std::string_view what = error.what();
    fail(fmt::format("broken JSON: {}", what.substr(what.find("] ") + 2, 300)));
  }

 private:
  struct Level {
    bool is_array = false;
    std::size_t index = 0;
    std::string key{};
    std::set<std::string> keys{};
  };

  [[noreturn]] void fail(std::string_view cause) const {
    std::string path = "$";
    for (const Level& level : levels_)
      path += level.is_array ? fmt::format("[{}]", level.index) : level.key.empty() ? "" : "." + level.key;
    throw InputError(fmt::format("{}: {}: {}", file_, path, cause));
  }

  bool next() {
    if (!levels_.empty()) ++levels_.back().index;
    return true;
  }

  bool open(bool is_array) {
    if (levels_.size() == kDeepestNesting) fail(fmt::format("nested more than {} deep", kDeepestNesting));
    levels_.push_back({is_array});
    return true;
  }

  bool close() {
    levels_.pop_back();
    return next();
  }

  std::string file_;
  std::vector<Level> levels_;
};

// Where the string or the comment that starts at `start` ends; `start` itself for any other character.
std::size_t token_end(std::string_view text, std::size_t start) {
  if (text[start] == '"') {
    std::size_t end = start + 1;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    return end;
  }
  if (text.substr(start).starts_with("//")) return std::min(text.find_first_of("\r\n", start), text.size());
  if (text.substr(start).starts_with("/*")) return std::min(text.find("*/", start + 2), text.size()) + 1;
  return start;
}

// A space takes the comma's place, so that errors keep their lines and columns.
void blank_trailing_commas(std::string& text) {
  char previous = '[';
  char* comma = nullptr;
  for (std::size_t position = 0; position < text.size(); position = token_end(text, position) + 1) {
    char& character = text[position];
    if (character <= ' ' || character == '/') continue;
    if (comma != nullptr && (character == ']' || character == '}')) *comma = ' ';
    comma = character == ',' && std::string_view("[{,:").find(previous) == std::string_view::npos ? &character
                                                                                                  : nullptr;
    previous = character;
  }
}

}  // namespace

struct JsonNode::Document {
  Path file;
  Json root;
  // Where there are any, these stand for the root's members or elements.
  std::vector<JsonNode> children{};
};

JsonNode::JsonNode(std::shared_ptr<const Document> document, const Json* value, std::string path)
    : document_(std::move(document)), value_(value), path_(std::move(path)) {}

JsonNode JsonNode::load(const Path& file, std::uintmax_t most_bytes) {
  return parse(read_file(file, most_bytes), file);
}

JsonNode JsonNode::parse(std::string text, const Path& file, const std::string& list,
                         const std::function<void(const JsonNode&)>& take) {
  constexpr bool kSkipComments = true;
  blank_trailing_commas(text);
  Screen screen(file.string());
  Json::sax_parse(text, &screen, Json::input_format_t::json, true, kSkipComments);
  bool is_in_list = false;
  std::size_t position = 0;
  const Json::parser_callback_t keep = [&](int depth, Json::parse_event_t event, Json& parsed) {
    if (depth == 1 && event == Json::parse_event_t::key) is_in_list = parsed == list;
    if (depth != 2 || event != Json::parse_event_t::object_end || !is_in_list) return true;
    JsonNode element = of(std::move(parsed), file);
    element.path_ = fmt::format("$.{}[{}]", list, position++);
    take(element);
    return false;
  };
  return of(Json::parse(text, take ? keep : nullptr, true, kSkipComments), file);
}

JsonNode JsonNode::of(Json value, const Path& file) {
  auto document = std::make_shared<const Document>(Document{file, std::move(value)});
  return {document, &document->root, "$"};
}

JsonNode JsonNode::with_children(const Members& children) const {
  auto document = std::make_shared<Document>(Document{file(), Json(value_->type())});
  for (const auto& [key, node] : children) {
    document->children.push_back(node);
    (is_array() ? document->root.emplace_back() : document->root[key]) = node.json();
  }
  return {document, &document->root, path_};
}

JsonNode JsonNode::child(std::size_t position, const Json& value, const std::string& step) const {
  return document_->children.empty() ? JsonNode(document_, &value, path_ + step)
                                     : document_->children[position];
}

const Path& JsonNode::file() const { return document_->file; }
std::string JsonNode::place() const { return file().string() + ": " + path_; }
void JsonNode::fail(std::string_view cause) const { throw InputError(fmt::format("{}: {}", place(), cause)); }

void JsonNode::fail_type(std::string_view wanted) const {
  const std::string shown =
      value_->is_structured() ? "an " + std::string(value_->type_name())
                              : (is_string() ? "the text " : "") + value_->dump(-1, ' ', true).substr(0, 60);
  fail(fmt::format("expected {}, not {}", wanted, shown));
}

bool JsonNode::is_object() const { return value_->is_object(); }
bool JsonNode::is_array() const { return value_->is_array(); }
bool JsonNode::is_string() const { return value_->is_string(); }
bool JsonNode::is_number() const { return value_->is_number(); }
bool JsonNode::is_bool() const { return value_->is_boolean(); }

void JsonNode::allow_keys(Names keys) const {
  keys.emplace_back("description");
  Names seen;
  for (const auto& [key, node] : members()) {
    const std::string name = to_lower(key);
    if (name != "$schema" && !contains(keys, name)) node.fail(unknown_name("key", key, keys));
    if (contains(seen, name)) node.fail("this key appears twice");
    seen.push_back(name);
  }
}

void JsonNode::require_version(std::int64_t newest) const {
  const std::optional<JsonNode> node = find("version");
  if (!node) return;
  if (const std::int64_t version = node->whole(1, 1 << 30, "a version"); version > newest) {
    node->fail(
        fmt::format("version {} needs a newer fuselab; this one reads up to version {}", version, newest));
  }
}

std::optional<JsonNode> JsonNode::find(std::string_view key) const {
  if (!is_object()) fail_type("an object");
  std::size_t position = 0;
  for (auto member = value_->begin(); member != value_->end(); ++member, ++position) {
    if (member.key().size() == key.size() && to_lower(member.key()) == key)
      return child(position, *member, "." + member.key());
  }
  return std::nullopt;
}

JsonNode JsonNode::at(std::string_view key) const {
  if (std::optional<JsonNode> node = find(key)) return *node;
  fail(fmt::format("the key '{}' is missing", key));
}

JsonNode::Members JsonNode::members() const {
  if (!is_object()) fail_type("an object");
  Members all;
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    all.emplace_back(member.key(), child(all.size(), *member, "." + member.key()));
  }
  return all;
}

std::vector<JsonNode> JsonNode::elements() const {
  if (!is_array()) fail_type("an array");
  std::vector<JsonNode> all;
  for (const Json& element : *value_)
    all.push_back(child(all.size(), element, fmt::format("[{}]", all.size())));
  return all;
}

std::vector<JsonNode> JsonNode::one_or_many() const {
  if (!is_array()) return {*this};
  if (value_->empty()) fail("the list is empty");
  return elements();
}

std::vector<JsonNode> JsonNode::elements_of(std::string_view key) const {
  const std::optional<JsonNode> node = find(key);
  if (!node) return {};
  return node->is_array() ? node->elements() : std::vector{*node};
}

JsonNode::Members JsonNode::members_of(std::string_view key) const {
  const std::optional<JsonNode> node = find(key);
  return node ? node->members() : Members{};
}

std::string JsonNode::text() const {
  if (!is_string()) fail_type("text");
  const auto& value = value_->get_ref<const std::string&>();
  if (value.find('\0') != std::string::npos) fail("text cannot hold a NUL character");
  return value;
}

bool JsonNode::flag() const {
  if (!is_bool()) fail_type("true or false");
  return value_->get<bool>();
}

double JsonNode::number() const {
  if (!is_number()) fail_type("a number");
  return value_->get<double>();
}

std::string JsonNode::text_or(std::string_view key, const std::string& absent) const {
  const std::optional<JsonNode> node = find(key);
  return node ? node->text() : absent;
}

bool JsonNode::flag_or(std::string_view key, bool absent) const {
  const std::optional<JsonNode> node = find(key);
  return node ? node->flag() : absent;
}

double JsonNode::number_or(std::string_view key, double absent) const {
  const std::optional<JsonNode> node = find(key);
  return node ? node->number() : absent;
}

float JsonNode::single() const {
  const double value = nearest(number(), DType::f32);
  if (std::isinf(value)) fail(fmt::format("{} does not fit a 32-bit float", number()));
  // Adding zero turns -0 into 0, so that both spell one case.
  return static_cast<float>(value + 0.0);
}

std::int64_t JsonNode::whole(std::int64_t least, std::int64_t most, std::string_view what) const {
  if (!is_number() || number() != std::floor(number())) fail_type("a whole number");
  const double value = number();
  if (value < static_cast<double>(least))
    fail(fmt::format("{} must be at least {}, not {}", what, least, value));
  if (value > static_cast<double>(most))
    fail(fmt::format("{} is past the limit: it must be at most {}, not {}", what, most, value));
  return static_cast<std::int64_t>(value);
}

std::size_t JsonNode::one_of(const Names& names, std::string_view what) const {
  const auto found = std::ranges::find(names, to_lower(trim(text())));
  if (found == names.end()) fail(unknown_name(what, text(), names));
  return found - names.begin();
}

Path JsonNode::path() const { return file().parent_path() / text(); }

}  // namespace fuselab
