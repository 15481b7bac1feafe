// Start-up, fork and exit: each process image makes its tables and hands them to the recorder.
#pragma once

#include <cstdint>

#include "common/protocol/tables.h"

namespace memwhy::probe {

// This image's tables, or null if nobody is watching or the probe is off. Call it inside an
// InProbe.
protocol::Tables* current_tables();

// Switches the probe off if the recorder has ended.
void check_recorder(protocol::Tables& tables);

// It has the recorder look at the tables now. False if the recorder cannot be reached.
bool wake_recorder();

uint64_t now_ns();

// Frees from here on say nothing about the job.
void mark_teardown(protocol::Tables& tables);

}  // namespace memwhy::probe
