#pragma once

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

// The tensor in a file, which must have `shape`, extents of 1 aside. Errors name the file.
Tensor load_npy(const Path& file, const Shape& shape, DType type);

std::string npy_content(const Tensor& tensor, const Shape& shape);

}  // namespace fuselab
