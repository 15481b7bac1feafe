// Advice for the user of a package that is at fault.
#include <fmt/format.h>

#include "analyze/causes/rule.h"
#include "analyze/packages.h"

namespace memwhy {
namespace {

constexpr char kRestart[] = "make that call in a worker that is restarted now and then";

std::string how_to_free(const Leak& leak, const Culprit& culprit, Cause cause) {
  const std::string package = text_of(culprit.package);
  // A dict's keys are quoted where they are numbers or shapes.
  const bool may_be_by_shape = !is_a(leak.holder->object(), "dict") || !leak.holder->keys().empty();
  const std::string_view repeat =
      cause == cause::kCache && may_be_by_shape
          ? "Make the inputs repeat, by padding them to a few sizes for example. Or "
          : "";
  if (culprit.user && leak.holder->share_retained() >= kMost) {
    return fmt::format(
        "An object of {1} owns this object of {0}. Make the owner anew now and then, which frees "
        "both. {2}upgrade from {3} or from {4}, or look for a call or a setting of "
        "theirs that clears or bounds what it keeps.",
        culprit.package.name, culprit.user->name, repeat.empty() ? "Or " : repeat,
        text_of(*culprit.user), package);
  }
  if (!culprit.owner.empty() && leak.holder->share_retained() >= kMost) {
    return fmt::format(
        "Make {} anew now and then, which frees this private part of it. {}"
        "upgrade from {}, or look for a call or a setting of it that clears or bounds what it "
        "keeps.",
        culprit.owner, repeat.empty() ? "Or " : repeat, package);
  }
  if (culprit.is_guess) {
    return fmt::format("Upgrade from {}. Or remove its entries from {} now and then, or {}.",
                       package, leak.holder->text, kRestart);
  }
  const bool is_public =
      leak.holder->object().length && leak.holder->text.find("._") == std::string::npos;
  std::string_view first = "Make that call once and reuse its result, or ";
  if (is_public) first = "If your code adds these entries, have it remove them too. Otherwise ";
  if (!repeat.empty()) first = repeat;
  const bool is_standard =
      culprit.package.name == kPythonPackage && leak.is_rooted_in(Link::kModule);
  return fmt::format(
      "{}look for a call or a setting of {} that clears or bounds what it keeps. If that fails, "
      "{}{}.",
      first, is_standard ? leak.holder->root().label : package,
      is_standard ? "" : "upgrade it, or ", kRestart);
}

}  // namespace

Explanation for_whoever_owns_it(const Leak& leak, Explanation explanation) {
  if (!leak.culprit) return explanation;
  const Culprit& culprit = *leak.culprit;
  const std::string package = text_of(culprit.package);
  explanation.blames_package = true;
  explanation.is_guess |= culprit.is_guess;
  if (culprit.is_guess && culprit.is_holder) {
    explanation.evidence += fmt::format(" They are made inside {}.", culprit.package.name);
  } else if (culprit.is_guess) {
    explanation.evidence += fmt::format(
        " Any extension that was given them can have lost them, and {} is the likely one.",
        culprit.package.name);
  }
  if (explanation.cause == cause::kNativeLeak) {
    explanation.advice = fmt::format(
        "Your code cannot free it, so upgrade from {}. If its latest release has the fault too, "
        "report it. Until then, reuse the result where you can, or {}.",
        package, kRestart);
  } else if (explanation.cause == cause::kAwaitingGc) {
    explanation.evidence += fmt::format(" The cycle is among objects of {}.", package);
  } else if (culprit.is_holder) {
    explanation.advice = how_to_free(leak, culprit, explanation.cause);
  } else {
    explanation.blames_package = false;
  }
  return explanation;
}

}  // namespace memwhy
