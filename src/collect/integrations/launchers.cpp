#include "collect/integrations/launchers.h"

#include <string>
#include <string_view>

#include "collect/proc.h"
#include "common/kernel_files.h"

namespace memwhy {

namespace {

using namespace std::string_view_literals;

std::optional<int> first_of(int pid, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (const auto value = proc::variable(pid, name)) return common::number<int>(*value);
  }
  return std::nullopt;
}

std::optional<int> global_rank(int pid) {
  return first_of(pid, {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"});
}

}  // namespace

std::optional<int> distributed_rank(int pid) {
  const std::string words = '/' + proc::read_file(proc::path(pid, "cmdline"));
  for (const std::string_view launcher : {"/torchrun\0"sv, "\0torch.distributed."sv}) {
    if (words.find(launcher) != std::string::npos) return std::nullopt;
  }
  const std::optional<int> rank = global_rank(pid);
  return rank ? rank : first_of(pid, {"LOCAL_RANK"});
}

bool was_started_by_rank_zero(int pid, int parent) {
  return !global_rank(pid) && first_of(pid, {"LOCAL_RANK"}) > 0 &&
         proc::program_name(pid) == proc::program_name(parent);
}

}  // namespace memwhy
