// Names Ray's workers, which change their title with each task.
#pragma once

#include <optional>
#include <string>

#include "model/evidence.h"

namespace memwhy {

// The actor or task that a worker last ran: "ray::Trainer" for the title "ray::Trainer.step", and
// still that once the title is "ray::IDLE". Nothing for a process that is not Ray's.
std::optional<std::string> ray_worker_name(const Process& process, const std::string& kernel_name);

// Ray's raylet kills workers once this share of the memory is in use. It is 1 for another process.
double ray_threshold(int pid, const std::string& kernel_name);

}  // namespace memwhy
