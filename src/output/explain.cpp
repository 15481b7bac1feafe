#include "output/explain.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "output/sentences.h"
#include "output/text.h"

namespace memwhy {
namespace {

constexpr size_t kMostLines = 10;

std::string amount_text(double amount, Unit unit) {
  switch (unit) {
    case Unit::kBytes: return size_text(amount);
    case Unit::kBytesPerSecond: return amount == 0 ? "0" : rate_text(amount);
    case Unit::kSeconds: return duration_text(amount);
    case Unit::kShare: return fmt::format("{:.0f}%", 100 * amount);
    default: return count_text(std::llround(amount));
  }
}

// "longest gap: 0.2 s (needs at most 5.4 s)"
std::string text_of(const Condition& condition) {
  using Form = Condition::Form;
  if (condition.form == Form::kYesOrNo) return std::string(condition.what);
  std::string text =
      fmt::format("{}: {}", condition.what, amount_text(condition.measured, condition.unit));
  if (condition.form == Form::kMeasurement) return text;
  const std::string_view bound = condition.form == Form::kAtLeast  ? "at least"
                                 : condition.form == Form::kAtMost ? "at most"
                                                                   : "more than";
  return fmt::format("{} (needs {} {})", text, bound,
                     amount_text(condition.threshold, condition.unit));
}

std::string_view mark_of(const Condition& condition) {
  if (condition.form == Condition::Form::kMeasurement) return "";
  return condition.is_met ? "yes" : "no";
}

std::string subject_of(const Dismissal& dismissal, bool names_process) {
  std::string text(dismissal.subject);
  if (dismissal.highest)
    text = fmt::format("{} at most in {}", size_text(*dismissal.highest), text);
  if (dismissal.site) text += ", at " + place_of(*dismissal.site);
  if (dismissal.pid && names_process) text += fmt::format(" (pid {})", *dismissal.pid);
  return text;
}

class Writer {
 public:
  Writer(const Evidence& evidence, const Diagnosis& diagnosis, size_t width)
      : evidence_(evidence), diagnosis_(diagnosis), width_(width) {}

  std::string write() && {
    verdict();
    for (int number = 0; const Finding& finding : diagnosis_.findings)
      entry(fmt::format("Finding {}: ", ++number), finding);
    for (const Finding& note : diagnosis_.notes) entry("Note: ", note);
    dismissed();
    return std::move(text_);
  }

 private:
  // All text passes through here, as any of it may hold names from the job.
  void line(size_t indent, std::string_view label, std::string_view text) {
    text_ += fmt::format("{:{}}{}{}\n", "", indent, label,
                         wrap(printable(text), indent + label.size(), width_));
  }

  void condition(size_t indent, const Condition& one) {
    line(indent, fmt::format("{:<5}", mark_of(one)), text_of(one));
  }

  void section(std::string_view title, const Conditions& conditions) {
    if (conditions.all().empty()) return;
    line(2, "", title);
    for (const Condition& one : conditions.all()) condition(4, one);
  }

  void verdict() {
    const auto [before, word, after] = conclusion_of(evidence_, diagnosis_);
    line(0, "memwhy: ", before + word + after);
    for (const auto& sentences :
         {ending_of(evidence_, diagnosis_), caveats_of(evidence_, diagnosis_)}) {
      for (const std::string& sentence : sentences) line(0, "", sentence);
    }
    const auto node = std::ranges::find(diagnosis_.nodes, diagnosis_.verdict, &Node::verdict);
    if (node != diagnosis_.nodes.end()) {
      line(0, "",
           fmt::format(
               "The verdict's figures and what was dismissed are from {}. A merged finding shows "
               "the figures of one of its nodes.",
               node->recording));
    }
    text_ += '\n';
    line(0, "Verdict: ", name_of(diagnosis_.verdict));
    section("The first that is met decides:", diagnosis_.verdict_conditions);
  }

  void entry(std::string_view label, const Finding& finding) {
    const Reasons& reasons = finding.reasons;
    text_ += '\n';
    line(0, label, summary_of(finding));
    line(2, "Cause: ", finding.explanation.cause.name());
    line(2, "Evidence: ", finding.explanation.evidence);
    // The tests were made before its parts were added up, so their sizes can be smaller than its.
    section(reasons.rules.empty() ? "Why it is reported:"
                                  : "Why it counts as growth (on one line, if it has several):",
            reasons.detection);
    section("Its holder:", reasons.holder);
    rules("The rules for its cause, in the order in which they are tried:", reasons.rules);
    if (!reasons.rules.empty() && std::ranges::none_of(reasons.rules, &RuleResult::applies))
      line(4, "", "No rule applies, so the evidence shows no cause.");
    rules("The known faults that it resembles:", reasons.known_faults);
    section(finding.is_problem ? "Why it is a finding:" : "Why it is only a note:",
            reasons.severity);
  }

  // The winner comes with all of its conditions, and a rule that does not apply with the one that
  // ruled it out.
  void rules(std::string_view title, const std::vector<RuleResult>& results) {
    if (results.empty()) return;
    line(2, "", title);
    bool has_winner = false;
    for (const auto& [rule, applies, conditions] : results) {
      if (!applies) {
        line(4, "no   ",
             conditions.all().empty()
                 ? std::string(rule)
                 : fmt::format("{}, which needs: {}", rule, text_of(conditions.all().back())));
      } else if (std::exchange(has_winner, true)) {
        line(4, "also ", fmt::format("{}, but it comes later", rule));
      } else {
        line(4, "WON  ", rule);
        for (const Condition& one : conditions.all()) condition(9, one);
      }
    }
  }

  void dismissed() {
    if (diagnosis_.dismissed.empty()) return;
    text_ += "\nLooked at and dismissed:\n";
    std::vector<const Dismissal*> all;
    for (const Dismissal& one : diagnosis_.dismissed) all.push_back(&one);
    std::ranges::stable_sort(all, std::greater(), &Dismissal::highest);
    size_t lines = 0;
    for (const Dismissal* one : all) {
      if (one->highest && ++lines > kMostLines) continue;
      line(2, "", subject_of(*one, diagnosis_.processes > 1));
      for (const Condition& failed : one->conditions.all()) {
        if (!failed.is_met) condition(4, failed);
      }
    }
    if (lines > kMostLines)
      line(2, "", fmt::format("Smaller lines that are not listed: {}.", lines - kMostLines));
  }

  const Evidence& evidence_;
  const Diagnosis& diagnosis_;
  size_t width_;
  std::string text_;
};

}  // namespace

std::string explain_report(const Evidence& evidence, const Diagnosis& diagnosis, size_t width) {
  return Writer(evidence, diagnosis, width).write();
}

}  // namespace memwhy
