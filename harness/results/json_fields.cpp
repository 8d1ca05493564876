#include "harness/results/json_fields.h"

namespace fuselab {

Path folder_of(const Path& file) {
  std::error_code ignored;
  const Path located = std::filesystem::absolute(is_stream(file) ? "stream" : file);
  return std::filesystem::weakly_canonical(located.parent_path(), ignored);
}

CaseRecord::CaseRecord(Json json) {
  // The results of one case come together, and share it.
  thread_local std::shared_ptr<const Json> last;
  if (!last || *last != json) last = std::make_shared<const Json>(std::move(json));
  json_ = last;
}

void JsonReader::expect(bool holds, const char* complaint, const char* detail) {
  if (!holds) throw std::invalid_argument(fmt::format(fmt::runtime(complaint), detail));
}

const std::string& JsonReader::text() const {
  expect(json_.is_string(), "expected text");
  return json_.get_ref<const std::string&>();
}

double JsonReader::real() const {
  if (json_.is_number()) return json_.get<double>();
  // JSON has no infinity and no NaN, so those are text.
  char* end = nullptr;
  const double value = json_.is_string() ? std::strtod(text().c_str(), &end) : 0;
  expect(end != nullptr && *end == '\0' && !text().empty(), "expected a number");
  return value;
}

void JsonReader::read_case(CaseRecord& record) {
  Json json;
  read(json);
  std::string name;
  std::map<std::string, Path> files;
  (*this)("op", name, Key::required);
  (*this)("dtype", name);
  (*this)("inputs", files);
  for (const auto& [tensor, file] : files) json["inputs"][tensor] = file.string();
  record = CaseRecord(std::move(json));
}

}  // namespace fuselab
