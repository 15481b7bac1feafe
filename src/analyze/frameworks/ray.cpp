// Ray.
#include "analyze/frameworks/known.h"

namespace memwhy {
namespace {

class Ray final : public Framework {
 public:
  // A worker takes the name of its actor or task.
  [[nodiscard]] bool named(const Process& process) const override {
    return process.name.starts_with("ray::");
  }
};

}  // namespace

const Framework& ray_framework() {
  static const Ray instance;
  return instance;
}

}  // namespace memwhy
