// JAX.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Jax final : public Framework {
 public:
  [[nodiscard]] bool works_ahead(const Frame& frame) const override {
    return has_any(frame.library, {"/jaxlib/"});
  }
};

}  // namespace

const Framework& jax_framework() {
  static const Jax instance;
  return instance;
}

}  // namespace memwhy
