#pragma once

#include <map>

#include "harness/support/files.h"

namespace fuselab {

// The content of a generated project, by relative path.
using ProjectFiles = std::map<std::string, std::string>;

// A variant cannot go into a library, and is left out with a warning.
class NotPortable : public InputError {
 public:
  using InputError::InputError;
};

// The files of `runtime`, and the headers that they need, with the prefix in their names.
ProjectFiles fixed_files(const std::string& prefix);

// Throws InputError unless the folder is new, empty or an earlier library.
void require_library_folder(const Path& folder);
// Removes what an earlier library had there and this one has not, and nothing else.
void write_project(const Path& folder, const ProjectFiles& files);

}  // namespace fuselab
