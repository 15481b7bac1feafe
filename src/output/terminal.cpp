#include "output/terminal.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "analyze/frameworks/framework.h"
#include "analyze/sites.h"
#include "model/thinning.h"
#include "output/gist.h"
#include "output/packages.h"
#include "output/peaks.h"
#include "output/processes.h"
#include "output/sentences.h"
#include "output/sparkline.h"
#include "output/text.h"

namespace memwhy {
namespace {

constexpr size_t kFullFindings = 3;
constexpr size_t kBriefEntries = 3;
constexpr size_t kLabelWidth = 17;
constexpr size_t kLongestSource = 120;

constexpr std::string_view kBold = "1";
constexpr std::string_view kDim = "2";
constexpr std::string_view kRed = "1;31";
constexpr std::string_view kGreen = "1;32";
constexpr std::string_view kYellow = "1;33";

std::string ledger_text(const Ledger& ledger, bool from_outside) {
  const auto mebibytes = [](Bytes bytes) { return count_text((bytes + kMiB / 2) / kMiB); };
  std::vector<std::string> parts;
  Bytes rest = 0;
  for (size_t part = 0; part < kPartNames.size(); ++part) {
    if (ledger.parts[part] < std::max(kMiB, ledger.total() / 25)) {
      rest += ledger.parts[part];
    } else {
      parts.push_back(fmt::format("{} {}",
                                  from_outside && static_cast<Part>(part) == Part::kUnexplained
                                      ? "private"
                                      : label_of(static_cast<Part>(part)),
                                  mebibytes(ledger.parts[part])));
    }
  }
  if (rest >= kMiB / 2 || parts.empty()) parts.push_back("other " + mebibytes(rest));
  return fmt::format("{} MiB at the highest reading: {}.", mebibytes(ledger.total()),
                     fmt::join(parts, ", "));
}

std::string callers_of(const Finding& finding) {
  if (!finding.site || !runtime_of(*finding.site).needs_callers(*finding.site)) return "";
  std::vector<std::string> callers;
  bool is_outside = false;
  for (const Frame& frame : finding.stack) {
    if (is_outside && frame.language == finding.site->language && is_users_code(frame) &&
        callers.size() < 3)
      callers.push_back(frame.function);
    is_outside |= frame == *finding.site;
  }
  return fmt::format("{}", fmt::join(callers, ", from "));
}

class Page {
 public:
  Page(const Evidence& evidence, const Diagnosis& diagnosis, TerminalStyle style)
      : evidence_(evidence), diagnosis_(diagnosis), style_(style) {}

  std::string write() && {
    conclusion();
    const std::vector<Finding>& findings = diagnosis_.findings;
    for (size_t at = 0; at < std::min(findings.size(), kFullFindings); ++at)
      finding(fmt::format("{}. ", at + 1), findings[at]);
    for (const Peak* one : peaks_to_show(diagnosis_)) peak(*one);
    brief_entries();
    footer();
    return std::move(text_);
  }

 private:
  [[nodiscard]] std::string paint(std::string_view code, const std::string& text) const {
    return style_.colour ? fmt::format("\033[{}m{}\033[0m", code, text) : text;
  }

  [[nodiscard]] std::string fit(std::string_view text, size_t indent) const {
    return wrap(printable(text), indent, style_.width);
  }

  void conclusion() {
    constexpr std::array kColours = {kRed, kYellow, kGreen, kBold};  // In the order of Verdict.
    const auto [before, word, after] = conclusion_of(evidence_, diagnosis_);
    std::string line = fit(fmt::format("memwhy: {}{}{}", before, word, after), 0);
    const std::string painted = paint(
        diagnosis_.peak.ran_out ? kRed : kColours[static_cast<size_t>(diagnosis_.verdict)], word);
    text_ += line.replace(line.find(word), word.size(), painted) + '\n';
    for (const std::string& sentence : gist_of(evidence_, diagnosis_))
      text_ += fit(sentence, 0) + '\n';
    if (!style_.tells_ending) return;
    for (const std::string& sentence : ending_of(evidence_, diagnosis_))
      text_ += fit(sentence, 0) + '\n';
  }

  void row(std::string_view label, std::string_view value) {
    text_ += paint(kDim, fmt::format("   {:<{}}", label, kLabelWidth - 3)) +
             fit(value, kLabelWidth) + '\n';
  }

  // The peak says it all.
  [[nodiscard]] bool is_part_of_peak(const Finding& note) const {
    const Cause cause = note.explanation.cause;
    return cause == cause::kPeak ||
           (diagnosis_.peak.ran_out && diagnosis_.peak.refused &&
            (cause == cause::kDeviceOutOfMemory || cause == cause::kRefused));
  }

  void peak(const Peak& peak) {
    text_ += '\n' + paint(kBold, heading_of(peak)) + '\n';
    for (const auto& [role, bytes, owners] : rows_of(peak)) {
      const std::string start = role.empty()
                                    ? fmt::format("   {:>9}   ", size_text(bytes))
                                    : fmt::format("   {:<16}{:>9}   ", role, size_text(bytes));
      text_ += start + fit(owners, start.size()) + '\n';
    }
    if (peak.last_line && peak.remedies.front().kind != Remedy::kGrowth) {
      const std::string source = source_line(*peak.last_line, evidence_.run.started_unix);
      if (!source.empty()) row("ran out at", source.substr(0, kLongestSource));
    }
    // Where memory grows, the peak is only the end of the growth.
    if (!peak.ran_out && peak.remedies.front().kind == Remedy::kGrowth) return;
    for (const Remedy& remedy : peak.remedies) {
      const char* first = peak.ran_out ? "fix" : "to lower it";
      row(&remedy == peak.remedies.data() ? first : "or", remedy.text);
    }
  }

  void finding(const std::string& number, const Finding& finding) {
    text_ += '\n' + paint(kBold, number + fit(heading_of(finding), 3)) + '\n';
    if (finding.site) {
      const Frame& site = *finding.site;
      const std::string source = source_line(site, evidence_.run.started_unix);
      row(verb_for_site(finding),
          fmt::format("{}{}{}{}", place_of(site), site.borrowed ? " (inferred)" : "",
                      source.empty() ? "" : "    ", source.substr(0, kLongestSource)));
      if (!finding.operations.empty())
        row("made by", fmt::format("{}", fmt::join(finding.operations, ", ")));
      if (const std::string callers = callers_of(finding); !callers.empty())
        row("called from", callers);
    }
    if (finding.holder) {
      const std::string& detail = finding.holder_detail;
      row("held by", fmt::format("{}{}{}{}", *finding.holder, finding.is_shown() ? "" : " (likely)",
                                 detail.empty() ? "" : "    ", detail));
    }
    if (finding.shared_with) row("and by", *finding.shared_with);
    if (diagnosis_.processes > 1 && !finding.members.empty())
      row("in", members_of(finding, diagnosis_));
    if (finding.culprit) row("package", culprit_text(finding));
    row("why", finding.explanation.evidence);
    row("fix", finding.explanation.advice);
    if (const KnownFault* known = finding.explanation.known) row("see", known->source);
    if (const std::string report = bug_report(finding); !report.empty()) row("bug report", report);
  }

  void brief_entries() {
    std::vector<std::string> lines;
    const auto add = [&](const std::string& label, const Finding& entry) {
      std::string line = summary_of(entry);
      if (entry.explanation.cause == cause::kFilePages) line += ". The kernel can drop them";
      if (entry.explanation.cause == cause::kUndecided) line += ". " + entry.explanation.evidence;
      lines.push_back(paint(kDim, label) +
                      fit(line.ends_with('.') ? line : line + '.', label.size()) + '\n');
    };
    for (size_t at = kFullFindings; at < diagnosis_.findings.size(); ++at) {
      add(fmt::format("{}. ", at + 1), diagnosis_.findings[at]);
    }
    for (const Finding& note : diagnosis_.notes) {
      if (!is_part_of_peak(note)) add("note: ", note);
    }
    if (!lines.empty()) text_ += '\n';
    for (size_t at = 0; at < std::min(lines.size(), kBriefEntries); ++at) text_ += lines[at];
    if (lines.size() > kBriefEntries)
      text_ += fmt::format("{} more in `memwhy report --json`.\n", lines.size() - kBriefEntries);
  }

  void footer() {
    if (diagnosis_.processes == 0) return;
    std::string line = ledger_text(diagnosis_.ledger, evidence_.run.from_outside);
    if (diagnosis_.processes > 1)
      line += fmt::format(" The job had {} processes.", diagnosis_.processes);
    constexpr size_t kSparklineWidth = 14;
    const auto total = [](const Period& period) { return ledger_of(period).total(); };
    text_ += diagnosis_.nodes.empty() ? fmt::format("\n{}  {}\n",
                                                    sparkline(evidence_, kSparklineWidth - 2,
                                                              diagnosis_.ledger.total(), total),
                                                    fit(line, kSparklineWidth))
                                      : fmt::format("\n{}\n", fit("In all, " + line, 0));
    for (const auto& lines : {node_lines(diagnosis_), device_lines(diagnosis_),
                              rank_remarks(diagnosis_), caveats_of(evidence_, diagnosis_)}) {
      for (const std::string& remark : lines) text_ += fit(remark, 0) + '\n';
    }
  }

  const Evidence& evidence_;
  const Diagnosis& diagnosis_;
  TerminalStyle style_;
  std::string text_;
};

}  // namespace

TerminalStyle style_for(int descriptor) {
  if (isatty(descriptor) == 0) return {};
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  return {
      .colour = (no_colour == nullptr || *no_colour == '\0') &&
                (terminal == nullptr || std::strcmp(terminal, "dumb") != 0),
      .width = size.ws_col == 0 ? TerminalStyle{}.width : std::clamp<size_t>(size.ws_col, 60, 120)};
}

std::string terminal_report(const Evidence& evidence, const Diagnosis& diagnosis,
                            TerminalStyle style) {
  return Page(evidence, diagnosis, style).write();
}

}  // namespace memwhy
