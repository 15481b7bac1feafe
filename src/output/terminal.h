#pragma once

#include <cstddef>
#include <string>

#include "analyze/finding.h"

namespace memwhy {

struct TerminalStyle {
  bool colour = false;
  size_t width = 100;
  bool tells_ending = true;
};

// Colour only on a terminal, and never with NO_COLOR.
TerminalStyle style_for(int descriptor);

// One screen, with the conclusion first.
std::string terminal_report(const Evidence& evidence, const Diagnosis& diagnosis,
                            TerminalStyle style);

}  // namespace memwhy
