// The wording that all reports share. Text from the job is in it as it came.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analyze/finding.h"

namespace memwhy {

// "memory is ", "GROWING", " by 110 MiB/s. At this rate ..."
struct Conclusion {
  std::string before;
  std::string word;
  std::string after;
};
Conclusion conclusion_of(const Evidence& evidence, const Diagnosis& diagnosis);

// How the job ended, and how often it was restarted. Empty if it simply finished.
std::vector<std::string> ending_of(const Evidence& evidence, const Diagnosis& diagnosis);

// A job that ended normally will reach no limit, and one that ran out of memory has reached it.
bool wants_countdown(const Run& run);

std::string exit_of(const std::optional<Exit>& exit);  // "exited with status 1"

// What makes this diagnosis less sure than usual.
std::vector<std::string> caveats_of(const Evidence& evidence, const Diagnosis& diagnosis);

std::string heading_of(const Finding& finding);  // "650 MiB in autograd graphs (+110 MiB/s)"
std::string summary_of(const Finding& finding);  // With its line and holder.
std::string place_of(const Frame& frame);        // "train.py:15 in main"
std::string name_of(Verdict verdict);            // "too-short"
std::string_view label_of(Part part);            // "freed but kept by malloc"

// One line, for while the job runs.
std::string warning_of(const Finding& finding, const Evidence& evidence,
                       const Diagnosis& diagnosis);

// What its line did: "allocated at", or "pinned by" for what malloc keeps.
std::string_view verb_for_site(const Finding& finding);

}  // namespace memwhy
