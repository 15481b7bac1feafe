// Copies a database that another process may be writing, and takes no lock on it. A lock would keep
// the recorder from writing for as long as a reader is slow, or stopped.
#pragma once

#include <optional>
#include <string>

namespace memwhy {

// Nothing if only SQLite itself can read it: it is no recording, it is vast, or a write was cut
// short and must be undone.
std::optional<std::string> copy_between_writes(const std::string& path);

bool is_recording(const std::string& path);

}  // namespace memwhy
