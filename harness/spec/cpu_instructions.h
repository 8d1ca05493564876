#pragma once

#include <cstdint>

#include "harness/spec/cpu_target.h"

// Which feature an AArch64 instruction belongs to.
namespace fuselab {

struct InstructionPattern {
  std::uint32_t mask;
  std::uint32_t value;
  // Empty for an instruction that needs none, although a later pattern matches it.
  std::string_view feature;
};

// The first that matches decides. A few rare instructions of SVE2, SME and SME2 count as plain SVE.
inline constexpr auto kInstructionPatterns = std::to_array<InstructionPattern>({
    {0xffff7c00, 0x1ee24000, ""},                                           // fcvt from half
    {0x7fc00000, 0x1ec00000, "fp16"},                                       // scalar
    {0xffc00000, 0x1fc00000, "fp16"},                                       // fmadd
    {0x9f60c400, 0x0e400400, "fp16"},                                       // three vectors
    {0xdf60c400, 0x5e400400, "fp16"},                                       // three scalars
    {0x9f7e0c00, 0x0e780800, "fp16"},                                       // two vectors
    {0xdf7e0c00, 0x5e780800, "fp16"},                                       // two scalars
    {0xbfc0b400, 0x0f001000, "fp16"},                                       // fmla and fmls by element
    {0x9fc0f400, 0x0f009000, "fp16"},                                       // fmul by element
    {0xffc0b400, 0x5f001000, "fp16"},                                       // their scalar forms
    {0xdfc0f400, 0x5f009000, "fp16"},    {0x9ff0fc00, 0x0f10e400, "fp16"},  // to and from fixed point
    {0x9ff0fc00, 0x0f10fc00, "fp16"},    {0xdff0fc00, 0x5f10e400, "fp16"},
    {0xdff0fc00, 0x5f10fc00, "fp16"},    {0xbff8fc00, 0x0f00fc00, "fp16"},  // fmov of a constant
    {0xbf7fcc00, 0x0e30c800, "fp16"},                                       // reductions
    {0xff7fcc00, 0x5e30c800, "fp16"},                                       // pairs
    {0x9fe0fc00, 0x0e809400, "dotprod"},                                    // sdot and udot
    {0x9fc0f400, 0x0f80e000, "dotprod"},                                    // by element
    {0xdfe0fc00, 0x4e80a400, "i8mm"},                                       // smmla and ummla
    {0xffe0fc00, 0x4e80ac00, "i8mm"},                                       // usmmla
    {0xbfe0fc00, 0x0e809c00, "i8mm"},                                       // usdot
    {0xbf40f400, 0x0f00f000, "i8mm"},                                       // usdot and sudot by element
    {0xbf60fc00, 0x2e40fc00, "bf16"},                                       // bfdot and bfmlal
    {0xbf40f400, 0x0f40f000, "bf16"},                                       // by element
    {0xffe0fc00, 0x6e40ec00, "bf16"},                                       // bfmmla
    {0xbffffc00, 0x0ea16800, "bf16"},                                       // bfcvtn
    {0xfffffc00, 0x1e634000, "bf16"},                                       // bfcvt

    {0xff20fc00, 0x45009800, "i8mm"},                                       // SVE's smmla, ummla and usmmla
    {0xffe0fc00, 0x44807800, "i8mm"},                                       // usdot
    {0xffe0f800, 0x44a01800, "i8mm"},                                       // by element
    {0xffe0fc00, 0x64608000, "bf16"},                                       // bfdot
    {0xffe0fc00, 0x64604000, "bf16"},                                       // by element
    {0xffe0fc00, 0x6460e400, "bf16"},                                       // bfmmla
    {0xffe0f800, 0x64e08000, "bf16"},                                       // bfmlal
    {0xffe0f000, 0x64e04000, "bf16"},                                       // by element
    {0xfeffe000, 0x648aa000, "bf16"},                                       // bfcvt and bfcvtnt
    {0xff80f800, 0x44800000, "sve"},                                        // sdot and udot
    {0xfe000000, 0x44000000, "sve2"},                                       // integer arithmetic
    {0xff20e000, 0x04206000, "sve2"},                                       // mul without a predicate
    {0xff20f800, 0x04203800, "sve2"},                                       // bsl and eor3
    {0xff20f800, 0x05202800, "sve2"},                                       // tbx, and tbl of two
    {0xff38e000, 0x64108000, "sve2"},                                       // pairwise floats
    {0xff3ce000, 0x6408a000, "sve2"},                                       // fcvtlt and fcvtnt
    {0xffe0d800, 0x64a08000, "sve2"},                                       // fmlalb and fmlalt
    {0xffe0d000, 0x64a04000, "sve2"},                                       // by element
    {0xff20e400, 0x25200000, "sve2"},                                       // whilege and its kin
    {0xff20fc00, 0x25203000, "sve2"},                                       // whilerw and whilewr
    {0xff20fc00, 0x04203400, "sve2"},                                       // xar
    {0xff3ee000, 0x04068000, "sve2"},                                       // saturating shifts
    {0xff3fe000, 0x040f8000, "sve2"},    {0xff3ee000, 0x040c8000, "sve2"},  // rounding shifts
    {0xffe0e000, 0x05600000, "sve2"},                                       // ext of a pair
    {0xff3fe000, 0x052d8000, "sve2"},                                       // splice of a pair
    {0xfff9e000, 0x6518a000, "sve2"},                                       // flogb
    {0xff20f800, 0x04205800, "sme"},                                        // rdsvl and addsvl
    {0x1e000000, 0x04000000, "sve"},

    {0xff000000, 0xc1000000, "sme2"},                                      // arithmetic on several vectors
    {0xfe800000, 0xa0000000, "sme2"},                                      // their loads and stores
    {0xff3c0000, 0xc0040000, "sme2"},                                      // their moves
    {0x9e000000, 0x80000000, "sme"},     {0xfffffaff, 0xd503427f, "sme"},  // smstart and smstop
    {0xfffffeff, 0xd503447f, "sme"},
});

// An undefined instruction that stands in for one of an undeclared feature is this plus the feature's
// position.
inline constexpr std::uint32_t kFeatureTrap = 0x0000f500;

// Null if the instruction needs none of them.
inline const CpuFeature* feature_of_instruction(std::uint32_t word) {
  if (word - kFeatureTrap < kAArch64.features.size()) return &kAArch64.features[word - kFeatureTrap];
  const auto* found = std::ranges::find_if(
      kInstructionPatterns, [&](const InstructionPattern& one) { return (word & one.mask) == one.value; });
  return found == kInstructionPatterns.end() || found->feature.empty() ? nullptr
                                                                       : &kAArch64.feature(found->feature);
}

}  // namespace fuselab
