#pragma once

#include <optional>
#include <string>

#include "model/evidence.h"

namespace memwhy {

enum class Detail : uint8_t { kAll, kLedgers };

// Works on a finished, killed or running job's file. It trusts nothing in it: every index in the
// result is in range, and every size is sane. Throws RecordingError.
// The attempt is by default the last that ran out of memory, or else the last.
Evidence read_recording(const std::string& path, std::optional<int> attempt = std::nullopt,
                        Detail detail = Detail::kAll);

Evidence read_latest_attempt(const std::string& path, Detail detail = Detail::kAll);

}  // namespace memwhy
