#include "harness/gate/hazards.h"

#include <fmt/format.h>

#include "harness/gate/explain.h"

namespace fuselab {
namespace {

using protocol::Hazard;
using protocol::HazardKind;
using protocol::Space;

std::string at_site(const InstrumentedProgram& program, std::int32_t site) {
  if (site < 0 || program.sites.at(site).lines.empty()) return "";
  const SourceLine& line = program.sites[site].lines.front();
  return fmt::format(" at {}:{}", program.source->files.at(line.file).path.filename().string(), line.line);
}

std::string memory_of(const Hazard& hazard, const Launch& launch) {
  if (hazard.space == Space::buffer) return launch.buffers.at(hazard.buffer).name;
  return fmt::format("the {} {}", hazard.space == Space::local ? "local memory" : "variable", hazard.name);
}

std::string place_outside(const Hazard& hazard, const Launch& launch) {
  if (hazard.space == Space::stack) return "outside a private array";
  if (hazard.space == Space::buffer) return describe_place(launch.buffers.at(hazard.buffer), hazard.position);
  return fmt::format("at byte {} of {}, which has {}", hazard.position, memory_of(hazard, launch),
                     counted(hazard.bytes, "byte"));
}

}  // namespace

std::string describe_hazard(const Hazard& hazard, const InstrumentedProgram& program, const Launch& launch,
                            Backend backend) {
  const std::string here = at_site(program, hazard.site);
  const std::string there = at_site(program, hazard.other_site);
  const char* const access = hazard.is_write ? "write" : "read";
  if (hazard.kind == HazardKind::divergent_barrier) {
    return fmt::format("some items of a work-group wait at the barrier{}, while others {}", here,
                       hazard.other_site < 0 ? "have returned" : "wait at the one" + there);
  }
  if (hazard.kind == HazardKind::misaligned) {
    return fmt::format(
        "the {}{} is of a vector that must be aligned to {} bytes, and lies {} past that\nvloadn and vstoren "
        "need only an element's alignment",
        access, here, hazard.bytes, hazard.position);
  }
  if (hazard.kind == HazardKind::out_of_bounds)
    return fmt::format("the {}{} goes to memory {}", access, here, place_outside(hazard, launch));
  const std::string place = fmt::format("byte {} of {}", hazard.position, memory_of(hazard, launch));
  if (hazard.kind == HazardKind::uninitialised)
    return fmt::format("the read{} gets {}, which the work-group has not written", here, place);
  const char* const other = backend != Backend::opencl ? "thread"
                            : hazard.across_groups     ? "work-group"
                                                       : "work-item";
  if (hazard.kind == HazardKind::atomic_order)
    return fmt::format("the result depends on whether the {}{} or another {}'s access{} reaches {} first",
                       access, here, other, there, place);
  return fmt::format(
      "a race on {}: the {}{} and another {}'s {}{} {}", place, access, here, other,
      hazard.kind == HazardKind::write_after_read ? "read" : "write", there,
      hazard.across_groups ? "can come in any order" : "have no barrier for that memory between them");
}

}  // namespace fuselab
