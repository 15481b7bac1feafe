// Kubernetes kills all of a container at once, memwhy included, so no report would follow. This
// gives the diagnosis beforehand: in the log when the limit is near, and in the container's
// termination message whenever there is something to say.
#pragma once

#include <set>
#include <string>

#include "model/evidence.h"

namespace memwhy {

inline constexpr char kUsualTerminationMessage[] = "/dev/termination-log";

// It writes only to a file that exists, and never over what the job has put there.
void write_termination_message(const std::string& path, const std::string& report);

class LastWords {
 public:
  LastWords(std::string termination_message, bool is_quiet);

  void after_reading(const Evidence& evidence);

 private:
  std::string path_;
  bool is_quiet_;
  bool has_file_;
  bool shares_fate_;
  bool was_near_ = false;
  Seconds spoke_at_ = 0;
  Seconds cost_ = 0;
  std::set<std::string> told_;  // The first finding of each report in the log.
};

}  // namespace memwhy
