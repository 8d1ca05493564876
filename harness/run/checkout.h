#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

// Sets the commit and the repository's web address, as far as git knows them for the working directory.
void note_checkout(RunRecord& run);

// The top of the git checkout, or else the working directory.
Path checkout_root();

// A command of fuselab, as it is typed in `root` on another machine.
std::string command_in_checkout(Names words, const Path& root);

}  // namespace fuselab
