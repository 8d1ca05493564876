#pragma once

#include <optional>

#include "harness/support/files.h"

namespace fuselab {

struct NpyArray {
  Shape shape;
  // In C order, whatever the file's.
  std::vector<double> values;
};

// Reads floats, integers and booleans in either byte order. Throws InputError, without the file's name.
NpyArray parse_npy(std::string_view content);

// Rounds floats to a float type; refuses values that the type cannot hold.
Tensor to_tensor(const NpyArray& array, DType type);

// The errors of these two name the file.
NpyArray read_npy(const Path& file);
// The tensor must have `shape`, extents of 1 aside. `array` is the file's content, if that is read already.
Tensor load_npy(const Path& file, const Shape& shape, DType type, std::optional<NpyArray> array = {});

std::string npy_content(const Tensor& tensor, const Shape& shape);

}  // namespace fuselab
