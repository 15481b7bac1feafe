// C, C++ and whatever else is compiled to machine code.
#include "analyze/frameworks/known.h"
#include "common/cpython/origin.h"

namespace memwhy {
namespace {

class Native final : public Runtime {
 public:
  [[nodiscard]] std::string_view name() const override { return "native"; }
  [[nodiscard]] bool runs_in(const Process& /*process*/) const override { return true; }

  [[nodiscard]] bool is_users_code(const Frame& frame) const override {
    const std::string_view library = frame.library;
    const bool system =
        library.empty() || library.starts_with("/lib") || library.starts_with("/usr/lib") ||
        has_any(library, {"/libstdc++", "/libpython", "/bin/python", "/libmemwhy_"});
    const bool from_header = frame.file.starts_with("/usr/") ||
                             frame.function.starts_with("std::") ||
                             frame.function.starts_with("__gnu_cxx::");
    return !system && !from_header && !cpython::is_installed(library) && frame.function != "_start";
  }

  [[nodiscard]] std::optional<Remark> on_unknown_holder(const Leak& /*leak*/) const override {
    return Remark{
        "memwhy can search for holders only in Python and .NET.",
        "Check that each is freed, or dropped from its container. LeakSanitizer tells which "
        "of the two is missing."};
  }
};

}  // namespace

const Runtime& native_runtime() {
  static const Native instance;
  return instance;
}

}  // namespace memwhy
