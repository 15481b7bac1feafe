// The names and versions of the Python packages that the job's code comes from.
#pragma once

#include <future>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/evidence.h"

namespace memwhy {

// What the metadata in a folder such as site-packages describes. `folder` ends with a slash.
std::vector<Package> list_packages(const std::string& folder);

class PackageLister {
 public:
  // Lists each folder that a new frame is from, and adds the lists that are ready within
  // `patience`. That is done on other threads, as it reads hundreds of files, perhaps over NFS.
  void update(Evidence& evidence, Seconds patience = 0);

  // The value for Process::extensions. It also lists the folders that those are in.
  std::string read_extensions(int pid);

 private:
  void list(std::string_view folder);

  size_t frames_seen_ = 0;
  std::set<std::string, std::less<>> folders_;
  std::vector<std::future<std::vector<Package>>> lists_;
};

}  // namespace memwhy
