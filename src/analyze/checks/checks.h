// Each check looks at the whole run for one kind of thing, and adds what it finds. If it finds
// nothing, it says why in `dismissed`.
#pragma once

#include <optional>
#include <string>

#include "analyze/finding.h"
#include "analyze/history.h"

namespace memwhy {

void check_growing_lines(const History& history, Findings& findings, Dismissals& dismissed);
void check_growing_holders(const History& history, Findings& findings, Dismissals& dismissed);
void check_retention(const History& history, Findings& findings, Dismissals& dismissed);
void check_copy_on_write(const History& history, Findings& findings, Dismissals& dismissed);
void check_handles(const History& history, Findings& findings, Dismissals& dismissed);
void check_file_pages(const History& history, Findings& findings, Dismissals& dismissed);
void check_peak(const History& history, Findings& findings, Dismissals& dismissed);
void check_refusals(const History& history, Findings& findings, Dismissals& dismissed);

// Reports the growth in the ledger that the findings so far do not cover.
void check_remainder(const History& history, Findings& findings, Dismissals& dismissed);
void check_late_climb(const History& history, Findings& findings, Dismissals& dismissed);

// Growth that outlasts its process, so not a short-lived worker's.
std::optional<Growth> find_lasting_growth(const History& history, ProcessId process,
                                          const Series& series, const GrowthCriteria& criteria,
                                          Conditions& conditions);

struct Leak;
// Call these once the finding has its explanation.
void name_holder(const Leak& leak, Finding& finding);
void name_culprit(const Leak& leak, Finding& finding);

// Sets the site and the stack, and adds the pid.
void locate(Finding& finding, const History& history, const Track& track);

struct Suspect;
// The same for a suspect whose blocks an import reserved. The line is inferred, if one is found.
void locate_filler(Finding& finding, const History& history, const Suspect& suspect);

// "train.py:15", "In[3]:2" in a notebook, or the function's name where there is no file.
std::string place_text(const Frame& frame);

}  // namespace memwhy
