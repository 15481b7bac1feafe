// Each check looks at the whole run for one kind of thing, and adds what it finds.
#pragma once

#include <vector>

#include "diagnosis/finding.h"
#include "diagnosis/history.h"

namespace memwhy {

using Findings = std::vector<Finding>;

void check_growing_lines(const History& history, Findings& findings);
void check_retention(const History& history, Findings& findings);
void check_copy_on_write(const History& history, Findings& findings);
void check_handles(const History& history, Findings& findings);
void check_file_pages(const History& history, Findings& findings);
void check_peak(const History& history, Findings& findings);
void check_devices(const History& history, Findings& findings);
void check_shortages(const History& history, Findings& findings);
void check_dotnet(const History& history, Findings& findings);

// Reports the growth in the ledger that the findings so far do not cover.
void check_remainder(const History& history, Findings& findings);

// Sets the site and the stack, and adds the pid.
void locate(Finding& finding, const History& history, const Track& track);

// "train.py:15", or the function's name where there is no file.
std::string place_text(const Frame& frame);

}  // namespace memwhy
