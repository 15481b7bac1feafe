#include "collect/integrations/launchers.h"

#include <string>
#include <string_view>

#include "collect/proc.h"
#include "common/kernel_files.h"

namespace memwhy {

namespace {

using namespace std::string_view_literals;

std::optional<int> first_of(int pid, std::initializer_list<std::string_view> names) {
  const std::string environment = '\0' + proc::read_file(proc::path(pid, "environ"));
  for (const std::string_view name : names) {
    const size_t at = environment.find(name);
    if (at != std::string::npos) return common::number<int>(environment.c_str() + at + name.size());
  }
  return std::nullopt;
}

std::optional<int> global_rank(int pid) {
  return first_of(pid,
                  {"\0RANK="sv, "\0OMPI_COMM_WORLD_RANK="sv, "\0PMI_RANK="sv, "\0SLURM_PROCID="sv});
}

}  // namespace

std::optional<int> distributed_rank(int pid) {
  const std::string words = '/' + proc::read_file(proc::path(pid, "cmdline"));
  for (const std::string_view launcher : {"/torchrun\0"sv, "\0torch.distributed."sv}) {
    if (words.find(launcher) != std::string::npos) return std::nullopt;
  }
  const std::optional<int> rank = global_rank(pid);
  return rank ? rank : first_of(pid, {"\0LOCAL_RANK="sv});
}

bool was_started_by_rank_zero(int pid, int parent) {
  return !global_rank(pid) && first_of(pid, {"\0LOCAL_RANK="sv}) > 0 &&
         proc::program_name(pid) == proc::program_name(parent);
}

}  // namespace memwhy
