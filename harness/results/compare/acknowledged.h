#pragma once

#include "harness/results/run_record.h"

namespace fuselab {

// "5%" and "5" both give 0.05. Throws InputError, which starts with `place`.
double read_percentage(const std::string& text, const std::string& place);

// The file of --acknowledged; none for an empty name. Throws InputError.
std::vector<Acknowledgement> read_acknowledged(const std::string& file);

bool is_about(const Acknowledgement& entry, const Result& result, const DeviceRecord& on);

}  // namespace fuselab
