#include "harness/device/compile/source_hash.h"

namespace fuselab {

std::string source_hash(const Variant& variant, const Case& /*c*/, const std::string& /*cxx*/) {
  return variant.kernel->hash;
}

}  // namespace fuselab
