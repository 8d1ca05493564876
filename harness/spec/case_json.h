#pragma once

#include "harness/spec/json_node.h"
#include "reference/common/operator.h"

namespace fuselab {

// The case as a config would state it, with every field.
Json case_json(const Case& c);

// The shortest decimal that reads back as this float.
Json single_json(float value);

// To six digits, which is more than a measured rate has.
double rounded(double value);

// Invalid UTF-8, as from a compiler's log, becomes replacement characters. -1 gives one line.
std::string json_text(const Json& value, int indent = -1);
// Text without its quotes, and anything else as JSON.
std::string plain_text(const Json& value);
std::string case_text(const Case& c);
std::string valid_utf8(const std::string& text);

// An object with a line for each member, and for each element of a member that is an array.
std::string document_text(const Json& document);

}  // namespace fuselab
