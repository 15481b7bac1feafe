#pragma once

#include <string>

#include "evidence/evidence.h"

namespace memwhy {

// Works on a finished, killed or running job's file. It trusts nothing in it: every index in the
// result is in range, and every size is sane. Throws RecordingError.
Evidence read_recording(const std::string& path);

}  // namespace memwhy
