#include "trace/assertion.h"

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "trace/log.h"

namespace memwhy::trace {

void fail_assertion(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  const std::string failure = fmt::format("assertion failed at {}:{}: {}",
                                          path.substr(path.rfind('/') + 1), line, condition);
  log("{}", failure);
  throw AssertionFailure(fmt::format("this is a bug in memwhy, not in your job ({})", failure));
}

}  // namespace memwhy::trace
