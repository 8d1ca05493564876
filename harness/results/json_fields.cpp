#include "harness/results/json_fields.h"

namespace fuselab {

Path folder_of(const Path& file) {
  std::error_code ignored;
  const Path located = std::filesystem::absolute(is_stream(file) ? "stream" : file);
  return std::filesystem::weakly_canonical(located.parent_path(), ignored);
}

void JsonReader::expect(bool holds, const char* complaint, const char* detail) {
  if (!holds) throw std::invalid_argument(fmt::format(fmt::runtime(complaint), detail));
}

const std::string& JsonReader::text() const {
  expect(json_.is_string(), "expected text");
  return json_.get_ref<const std::string&>();
}

void JsonReader::read_case(CaseRecord& record) {
  read(record.json);
  std::string name;
  std::map<std::string, Path> files;
  (*this)("op", name, Key::required);
  (*this)("dtype", name);
  (*this)("inputs", files);
  for (const auto& [tensor, file] : files) record.json["inputs"][tensor] = file.string();
}

}  // namespace fuselab
