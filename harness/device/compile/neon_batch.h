#pragma once

#include "harness/device/compile/declarations.h"
#include "harness/device/compile/program_text.h"

namespace fuselab {

// Joins builds that were each preprocessed alone, so that the compiler parses their system headers once.
class NeonBatch {
 public:
  NeonBatch(const Manifest& kernel, const Names& entries) : kernel_(kernel), entries_(entries) {}

  // False if the build cannot share a program with those before it.
  bool add(std::string_view preprocessed);
  std::size_t size() const { return builds_.size(); }
  // Preprocessed text, in which each build sees the system headers that it would see alone, and no sooner.
  std::string text() const;

 private:
  struct Build {
    // The stretches before, between and after the system headers.
    Names parts;
    Declarations declarations;
  };

  const Manifest& kernel_;
  const Names& entries_;
  Names headers_;
  std::vector<Build> builds_;
};

// C++ text that makes the binary hold the mark, the entry's name, a colon, and the entry's signature.
// The templates go before the kernel's macros.
extern const std::string_view kSignatureTemplates;
inline constexpr std::string_view kSignatureMark = "fuselab-signature:";
std::string signature_text(const std::string& entry);

}  // namespace fuselab
