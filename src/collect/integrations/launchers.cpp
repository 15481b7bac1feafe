#include "collect/integrations/launchers.h"

#include <string>
#include <string_view>

#include "collect/proc.h"
#include "common/kernel_files.h"

namespace memwhy {

std::optional<int> distributed_rank(int pid) {
  using namespace std::string_view_literals;
  const std::string words = '/' + proc::read_file(proc::path(pid, "cmdline"));
  for (const std::string_view launcher : {"/torchrun\0"sv, "\0torch.distributed."sv}) {
    if (words.find(launcher) != std::string::npos) return std::nullopt;
  }
  const std::string environment = '\0' + proc::read_file(proc::path(pid, "environ"));
  for (const std::string_view name :
       {"\0RANK="sv, "\0OMPI_COMM_WORLD_RANK="sv, "\0PMI_RANK="sv, "\0SLURM_PROCID="sv}) {
    const size_t at = environment.find(name);
    if (at != std::string::npos) return common::number<int>(environment.c_str() + at + name.size());
  }
  return std::nullopt;
}

}  // namespace memwhy
