#include <unistd.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <memory>
#include <set>

#include "analyze/cluster.h"
#include "analyze/diagnose.h"
#include "cli/commands.h"
#include "cli/quantities.h"
#include "model/recording/reader.h"
#include "output/check.h"
#include "output/diff.h"
#include "output/explain.h"
#include "output/html.h"
#include "output/json.h"
#include "output/lines.h"
#include "output/pprof.h"
#include "output/terminal.h"
#include "supervise/failure.h"
#include "supervise/live/top.h"

namespace memwhy {
namespace {

struct ReportOptions {
  std::vector<std::string> recordings;
  std::optional<int> attempt;
  bool json = false;
  bool explain = false;
  std::optional<std::string> html;
  std::optional<std::string> pprof;
  std::optional<std::string> lines;
};

// Every release has begun its pages so, and a change to the page must keep these lines.
bool is_page(const std::string& path) {
  std::string head(512, ' ');
  std::ifstream(path).read(head.data(), std::ssize(head));
  return head.starts_with("<!doctype html>\n") &&
         head.find("content=\"default-src 'none';") != std::string::npos &&
         head.find("\n<title>memwhy</title>\n") != std::string::npos;
}

bool has_content(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) &&
         !std::filesystem::is_empty(path, ignored);
}

void write_page(const std::string& path, const std::string& text) {
  if (path == "-") {
    print(text);
    return;
  }
  if (has_content(path) && !is_page(path)) {
    throw Failure(kBadInput, path + " exists and is not a memwhy page; give --html another file");
  }
  std::ofstream file(path);
  if (!(file << text).flush())
    throw Failure(kBadInput, fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  say("wrote " + path);
}

bool is_profile(const std::string& path) {
  std::string start(16, ' ');
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  return gzread(file.get(), start.data(), start.size()) > 0 && is_pprof_report(start);
}

void write_profile(const std::string& path, const std::string& profile) {
  if (has_content(path) && !is_profile(path))
    throw Failure(kBadInput,
                  path + " exists and is not a memwhy profile; give --pprof another file");
  gzFile file = path == "-" ? gzdopen(STDOUT_FILENO, "wb") : gzopen(path.c_str(), "wbe");
  const bool is_written = gzfwrite(profile.data(), profile.size(), 1, file) == 1;
  if (gzclose(file) != Z_OK || !is_written)
    throw Failure(kBadInput, fmt::format("cannot write {}: {}", path, std::strerror(errno)));
  if (path != "-") say("wrote " + path);
}

void report(const ReportOptions& options) {
  if (options.pprof && options.recordings.size() > 1)
    throw Failure(kBadInput,
                  "--pprof takes one recording; pprof itself can merge several profiles");
  if (options.pprof == "-" &&
      (options.html == "-" || options.json || options.lines || options.explain))
    throw Failure(kBadInput, "--pprof - and another report cannot both go to standard output");
  if (options.html == "-" && (options.json || options.lines || options.explain)) {
    const char* other = options.json ? "--json" : options.lines ? "--lines" : "--explain";
    throw Failure(kBadInput,
                  fmt::format("--html - and {} cannot both go to standard output", other));
  }
  Cluster cluster;
  std::set<std::filesystem::path> seen;
  for (const std::string& path : options.recordings) {
    Evidence node =
        read_recording(path, options.attempt ? std::optional(*options.attempt - 1) : std::nullopt);
    if (seen.insert(std::filesystem::canonical(path)).second) cluster.add(path, std::move(node));
  }
  const Evidence& evidence = cluster.evidence();
  const Diagnosis diagnosis = cluster.diagnosis();
  if (options.html) {
    Timeline timeline;
    for (const Run& run : evidence.attempts()) {
      timeline.append(run.attempt == evidence.run.attempt
                          ? evidence
                          : read_recording(cluster.recording(), run.attempt, Detail::kLedgers));
    }
    write_page(*options.html, html_report(evidence, diagnosis, timeline));
  }
  if (options.pprof) write_profile(*options.pprof, pprof_report(evidence, diagnosis));
  if (options.lines) {
    print(lines_report(evidence, diagnosis, *options.lines));
  } else if (options.json) {
    print(json_report(evidence, diagnosis));
  } else if (options.explain) {
    print(explain_report(evidence, diagnosis, style_for(STDOUT_FILENO).width));
  } else if (!options.html && !options.pprof) {
    print(terminal_report(evidence, diagnosis, style_for(STDOUT_FILENO)));
  }
}

void add_report(CLI::App& app) {
  const auto options = std::make_shared<ReportOptions>();
  CLI::App& command = *app.add_subcommand("report", "Diagnose a finished, killed or running job");
  command.add_option("REC", options->recordings, "The recording, or one from each node")
      ->required();
  CLI::Option* json = command.add_flag("--json", options->json, "Print JSON");
  command.add_option("--html", options->html, "Write a page that works offline; - prints it")
      ->type_name("FILE");
  command.add_option("--pprof", options->pprof, "Write the live bytes by stack, for pprof")
      ->type_name("FILE");
  CLI::Option* explain = command
                             .add_flag("--explain", options->explain,
                                       "Print the evidence and the tests behind each conclusion")
                             ->excludes(json);
  command.add_option("--lines", options->lines, "Print a source file with each line's memory")
      ->type_name("FILE")
      ->excludes(json, explain);
  command.add_option("--attempt", options->attempt, "Which start of a restarted job")
      ->check(CLI::Range(1, 1'000'001).description(""))
      ->type_name("N");
  command.footer(
      "Examples:\n  memwhy report job.memwhy --html job.html\n"
      "  memwhy report job.memwhy --lines train.py\n  memwhy report job-*.memwhy");
  command.callback([options] { report(*options); });
}

void add_check(CLI::App& app, CommandLine& line) {
  const auto recording = std::make_shared<std::string>();
  const auto thresholds = std::make_shared<Thresholds>();
  CLI::App& command =
      *app.add_subcommand("check", "Exit with 1 if a job's memory is out of bounds");
  command.add_option("REC", *recording, "The recording")->required();
  add_quantity(command, "--max-growth", "RATE", thresholds->growth, parse_rate,
               "Such as 10M/min or 64K/step");
  // A share is of the recording's limit, so it is only checked here.
  const auto peak = std::make_shared<std::optional<std::string>>();
  const auto checked = [](std::string_view option, const std::string& text) {
    parse_size_or_share(option, text, kGiB);
    return text;
  };
  add_quantity(command, "--max-peak", "SIZE", *peak, checked, "Such as 2G, or 80% of the limit");
  command.footer(
      "With no bounds, it fails if memory grows or retention climbs. It exits with 2 if it cannot\n"
      "tell. Example:\n  memwhy check job.memwhy --max-growth 10M/min --max-peak 2G");
  command.callback([recording, thresholds, peak, &line] {
    const Evidence evidence = read_recording(*recording);
    if (*peak)
      thresholds->peak = parse_size_or_share("--max-peak", **peak, evidence.run.memory_limit);
    const CheckResult result = check(evidence, diagnose(evidence), *thresholds);
    print(result.text);
    line.status = static_cast<int>(result.outcome);
  });
}

void add_top(CLI::App& app) {
  const auto subject = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("top", "Show a job that is under run or watch, live");
  command.add_option("JOB", *subject, "The pid of one of its processes, or its recording")
      ->type_name("PID|REC")
      ->required();
  command.footer("Example:\n  memwhy top 4242");
  command.callback([subject] { top(*subject); });
}

void add_diff(CLI::App& app) {
  const auto paths = std::make_shared<std::pair<std::string, std::string>>();
  CLI::App& command = *app.add_subcommand("diff", "Show whether a fix worked");
  command.add_option("BEFORE", paths->first, "The recording without the fix")->required();
  command.add_option("AFTER", paths->second, "The recording with it")->required();
  command.footer("Example:\n  memwhy diff before.memwhy after.memwhy");
  command.callback([paths] {
    const Evidence before = read_recording(paths->first);
    const Evidence after = read_recording(paths->second);
    print(diff_report({before, diagnose(before)}, {after, diagnose(after)}));
  });
}

}  // namespace

void add_view_commands(CLI::App& app, CommandLine& line) {
  add_report(app);
  add_top(app);
  add_check(app, line);
  add_diff(app);
}

}  // namespace memwhy
