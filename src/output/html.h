#pragma once

#include <string>

#include "analyze/finding.h"
#include "output/timeline.h"

namespace memwhy {

// One page that needs no other file and no network. Its script draws it from the data in it.
std::string html_report(const Evidence& evidence, const Diagnosis& diagnosis,
                        const Timeline& timeline);

}  // namespace memwhy
