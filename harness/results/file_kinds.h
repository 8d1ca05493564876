#pragma once

#include <optional>

#include "harness/support/files.h"
#include "harness/support/text.h"

namespace fuselab {

// What fuselab writes to a file that a user names.
enum class FileKind : std::uint8_t {
  results,
  table,
  table_csv,
  table_header,
  comparison_text,
  comparison_markdown,
  comparison_json,
  report,
  google_benchmark,
  github_benchmark,
  t4,
  kernel_tuner,
  results_csv,
  junit,
  emitted_config,
  dot,
};

// By how the file begins; nothing if fuselab has not written it.
std::optional<FileKind> kind_of_file(const Path& file);

// An output replaces only an earlier one of its own kind, and none of the command's inputs. Throws
// InputError.
void require_replaceable(const Path& output, FileKind kind, const Names& inputs = {});

}  // namespace fuselab
