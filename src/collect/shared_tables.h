// Receives the tables that each process image sends, and maps them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "collect/descriptor.h"
#include "common/protocol/tables.h"
#include "model/units.h"

namespace memwhy {

class SharedTables {
 public:
  // Empty unless the file is sealed, of the right size, and of our version.
  static std::optional<SharedTables> map(Descriptor file);

  protocol::Tables& operator*() const { return *tables_; }
  protocol::Tables* operator->() const { return tables_.get(); }

 private:
  explicit SharedTables(protocol::Tables* tables);

  std::shared_ptr<protocol::Tables>
      tables_;  // A search may need them after their process has ended.
};

class Listener {
 public:
  struct Arrival {
    int pid;
    SharedTables tables;
    bool is_ours = false;  // It has our user. That can be known even after it has ended.
    Descriptor memory;     // Its /proc/self/mem, unless it could not open that.
  };

  // From the Python API. Closing the connection says that the answer is in the file.
  struct Question {
    int pid;
    std::string word;
    Descriptor answer;
    Descriptor connection;
  };
  struct Callers {
    std::vector<Arrival> arrivals;
    std::vector<Question> questions;
  };

  // The name is random and abstract, so nothing is left on disk.
  Listener();

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int descriptor() const { return socket_.get(); }

  // Those that are waiting, in order. Anyone can connect, so check that the pid is the job's.
  Callers accept_all();

 private:
  std::string name_;
  Descriptor socket_;
};

}  // namespace memwhy
