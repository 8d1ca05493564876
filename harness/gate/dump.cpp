#include "harness/gate/dump.h"

#include <fmt/format.h>

#include "harness/spec/case_json.h"
#include "harness/spec/npy.h"

namespace fuselab {
namespace {

Path dump_folder(const Path& root, const std::string& device, const std::string& id) {
  const std::string full_name = device + "_" + id;
  std::string name = full_name.substr(0, 160);
  std::ranges::replace_if(
      name,
      [](char character) {
        return !is_identifier_character(character) && character != '=' && character != '-';
      },
      '_');
  return root / (name + "_" + hash_text(full_name).substr(0, 8));
}

}  // namespace

void dump_lines(const Path& root, const std::string& device, const std::string& id, const LineMarks& lines) {
  std::map<Path, std::string> records;
  for (const auto& [place, has_run] : lines)
    records[place.first] += fmt::format("DA:{},{:d}\n", place.second, has_run);
  std::string text;
  for (const auto& [file, record] : records)
    text += fmt::format("SF:{}\n{}end_of_record\n", file.string(), record);
  write_file(dump_folder(root, device, id) / "lines.info", text, false);
}

void dump_test_vector(const Path& root, const std::string& device, const std::string& id,
                      const TestVector& test, const std::vector<Tensor>& actual) {
  const Path folder = dump_folder(root, device, id);
  const ResolvedCase& resolved = test.resolved;
  const auto write = [&](std::size_t tensor, const char* ending, const Tensor& values) {
    if (!values.empty())
      write_file(folder / (resolved.name(tensor).name + ending),
                 npy_content(values, resolved.tensors[tensor].shape), false);
  };
  const std::size_t inputs = test.tensors().inputs.size();
  for (std::size_t input = 0; input < inputs; ++input) write(input, ".npy", test.tensors().inputs[input]);
  for (std::size_t output = 0; output < test.tensors().outputs.size(); ++output) {
    const Expected& expected = test.tensors().outputs[output];
    Tensor values(expected.dtype, expected.size());
    for (std::int64_t index = 0; index < expected.size(); ++index)
      values.set(index, expected.canonical(index));
    write(inputs + output, ".expected.npy", values);
    if (output < actual.size()) write(inputs + output, ".actual.npy", actual[output]);
  }
  write_file(folder / "case.json", case_text(resolved.c) + "\n", false);
}

}  // namespace fuselab
