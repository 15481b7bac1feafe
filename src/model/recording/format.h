// What marks a file as a recording, and the errors of reading or writing one.
#pragma once

#include <stdexcept>

namespace memwhy {

// Its message is complete, and meant for the user.
struct RecordingError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct DiskFull : RecordingError {
  using RecordingError::RecordingError;
};

inline constexpr int kApplicationId = 0x6d776879;  // "mwhy"
inline constexpr int kFormatVersion = 5;

}  // namespace memwhy
