// Asks one process's probe for a holder search, and reads the result.
#pragma once

#include <cstdint>
#include <optional>

#include "collect/symbols/stack_translator.h"
#include "common/protocol/tables.h"
#include "model/holders.h"
#include "model/search_order.h"

namespace memwhy {

class SearchChannel {
 public:
  SearchChannel(ProcessId process, protocol::Tables& tables, StackTranslator& stacks)
      : process_(process), tables_(tables), stacks_(stacks) {}

  void request(const SearchOrder& order);
  [[nodiscard]] bool is_pending() const { return awaited_serial_.has_value(); }

  // The answer to the last request, once.
  std::optional<Search> take_result();

  // The memory that the search itself takes in the job.
  [[nodiscard]] Bytes bytes_held() const;

 private:
  ProcessId process_;
  protocol::Tables& tables_;
  StackTranslator& stacks_;
  uint32_t requests_ = 0;
  std::optional<uint32_t> awaited_serial_;
};

}  // namespace memwhy
