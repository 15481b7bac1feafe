// `--metrics`. It is a process of its own that reads the recording, so no client can cost the
// recorder anything.
#pragma once

#include <string>

#include "supervise/job/helper.h"

namespace memwhy {

class MetricsServer {
 public:
  // It takes the port at once. `address` is [HOST:]PORT. Throws Failure.
  explicit MetricsServer(const std::string& address);
  ~MetricsServer() { helper_.end(); }
  MetricsServer(const MetricsServer&) = delete;
  MetricsServer& operator=(const MetricsServer&) = delete;

  // Returns the pid of its process.
  int serve(const std::string& recording);

 private:
  Descriptor socket_;
  Helper helper_;
};

}  // namespace memwhy
