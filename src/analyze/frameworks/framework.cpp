#include "analyze/frameworks/framework.h"

#include <fmt/format.h>

#include <array>

#include "analyze/causes/rule.h"
#include "analyze/frameworks/known.h"

namespace memwhy {

std::span<const Framework* const> frameworks() {
  // NumPy precedes Python, as an array may have a memoryview behind it. PyTorch follows both, as it
  // takes any views that they do not know for tensors. Keras corrects the roles that PyTorch gave,
  // and TorchSharp its remedies.
  static const std::array<const Framework*, 14> all{
      &numpy_framework(),      &arrow_framework(),     &pandas_framework(), &polars_framework(),
      &python_runtime(),       &dotnet_runtime(),      &native_runtime(),   &pytorch_framework(),
      &tensorflow_framework(), &keras_framework(),     &jax_framework(),    &ray_framework(),
      &ipython_framework(),    &torchsharp_framework()};
  return all;
}

std::span<const Runtime* const> runtimes() {
  static const std::array all{&dotnet_runtime(), &python_runtime(), &native_runtime()};
  return all;
}

const Runtime& runtime_of(const Process& process) {
  // The native runtime is in every process.
  return **std::ranges::find_if(runtimes(),
                                [&](const Runtime* one) { return one->runs_in(process); });
}

const Runtime& runtime_of(const Frame& frame) {
  switch (frame.language) {
    case Language::kPython: return python_runtime();
    case Language::kDotnet: return dotnet_runtime();
    default: return native_runtime();
  }
}

bool has_any(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(
      parts, [&](std::string_view part) { return text.find(part) != std::string_view::npos; });
}

bool is_under(const Evidence& evidence, StackId stack,
              std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(evidence.frames_of(stack),
                             [&](const Frame* frame) { return has_any(frame->function, parts); });
}

bool is_mostly_in(const Leak& leak, std::string_view type) {
  return leak.holder->share_through([&](const Hop& hop) { return is_a(hop, type); }) >= kMost;
}

std::string copy_into_one(std::string_view noun, std::string_view copy_method) {
  return fmt::format(
      "Copy each slice into one {} that is allocated beforehand. {} alone frees the buffers, but "
      "the small copies can then pin them inside malloc; if RSS still climbs, run the job with "
      "`memwhy exec`.",
      noun, copy_method);
}

}  // namespace memwhy
