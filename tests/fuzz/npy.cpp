#include "harness/spec/npy.h"

#include "harness/support/errors.h"

// Whatever parses must survive being written and read again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace fuselab;
  NpyArray array;
  Tensor tensor;
  try {
    array = parse_npy({reinterpret_cast<const char*>(data), size});
    tensor = to_tensor(array, static_cast<DType>(size % kDTypes.size()));
  } catch (const InputError&) {
    return 0;
  }
  const NpyArray again = parse_npy(npy_content(tensor, array.shape));
  if (again.shape != array.shape || to_tensor(again, tensor.dtype).bytes != tensor.bytes) std::abort();
  return 0;
}
