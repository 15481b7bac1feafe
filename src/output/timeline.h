// The whole tree's ledger and phases over all attempts, one after another.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

struct Timeline {
  struct Point {
    Seconds time;
    Ledger ledger;
    DeviceAccount gpu;  // The fullest of any one process.
  };
  struct Span {
    Seconds begin;
    Seconds end;
  };

  std::vector<Point> points;
  std::vector<Seconds> starts;  // Of each attempt.
  std::map<std::string, std::vector<Span>> phases;

  void append(const Evidence& attempt);
};

}  // namespace memwhy
