// IPython, and so Jupyter.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class IPython final : public Framework {
 public:
  // `_7` is Out[7], and `_`, `__` and `___` are the last three.
  [[nodiscard]] std::optional<std::string> family_of(std::string_view variable) const override {
    const bool is_output = variable.starts_with('_') &&
                           variable.find_first_not_of("_0123456789") == std::string_view::npos;
    return is_output ? std::optional("Out") : std::nullopt;
  }

  // A kernel inherits Jupyter's environment.
  [[nodiscard]] std::optional<std::string> launcher_of(std::string_view command) const override {
    if (command.find(" -m ipykernel") == std::string_view::npos) return std::nullopt;
    return "jupyter lab";
  }
};

}  // namespace

const Framework& ipython_framework() {
  static const IPython instance;
  return instance;
}

}  // namespace memwhy
