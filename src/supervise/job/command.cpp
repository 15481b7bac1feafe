#include "supervise/job/command.h"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

#include "supervise/failure.h"

namespace memwhy {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_program(const fs::path& path) { return is_file(path) && access(path.c_str(), X_OK) == 0; }

std::optional<std::string> search_path(const std::string& name) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    fs::path candidate = fs::path(folder.empty() ? "." : folder) / name;
    if (is_program(candidate)) return candidate;
  }
  return std::nullopt;
}

std::string active_python(const std::string& own_name) {
  if (const char* venv = std::getenv("VIRTUAL_ENV");
      venv != nullptr && is_program(fs::path(venv) / "bin/python")) {
    return fs::path(venv) / "bin/python";
  }
  // `.venv/bin/memwhy` means that environment, as `.venv/bin/pip` does.
  const fs::path beside = fs::path(own_name).parent_path() / "python";
  if (own_name.find('/') != std::string::npos && is_program(beside)) return beside;
  for (const char* name : {"python", "python3"}) {
    if (const auto found = search_path(name)) return *found;
  }
  throw Failure(kNotFound,
                "found no python or python3 on PATH; name the interpreter in the command");
}

std::string find_program(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  if (const auto found = is_path ? std::nullopt : search_path(name)) return *found;
  if (!is_path || access(name.c_str(), F_OK) != 0)
    throw Failure(kNotFound, name + ": command not found");
  if (!is_program(name)) throw Failure(kCannotExecute, name + " is not an executable file");
  return name;
}

// The interpreter on a script's `#!` line and, as the kernel splits it, at most one argument.
std::vector<std::string> shebang_of(const std::string& path) {
  std::string line(256, '\n');  // The kernel reads no more.
  std::ifstream(path).read(line.data(), std::ssize(line));
  if (!line.starts_with("#!")) return {};
  line = line.substr(2, line.find('\n') - 2);
  constexpr char kBlanks[] = " \t";
  line.erase(line.find_last_not_of(kBlanks) + 1);
  line.erase(0, line.find_first_not_of(kBlanks));
  if (line.empty()) return {};
  const size_t gap = line.find_first_of(kBlanks);
  if (gap == std::string::npos) return {line};
  return {line.substr(0, gap), line.substr(line.find_first_not_of(kBlanks, gap))};
}

bool is_python(const std::string& program) {
  return fs::path(program).filename().string().starts_with("python");
}

// It may be behind a launcher, as in `/usr/bin/env -S python3 -O`.
bool names_python(const std::vector<std::string>& shebang) {
  std::istringstream words(fmt::format("{}", fmt::join(shebang, " ")));
  for (std::string word; words >> word;) {
    if (is_python(word.starts_with("-S") ? word.substr(2) : word)) return true;
  }
  return false;
}

std::string quoted(const std::string& word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("_-+=/.,:@%").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  std::string text = "'";
  for (const char letter : word)
    text += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
  return text + "'";
}

}  // namespace

std::string Command::text() const {
  std::vector<std::string> words(arguments.size());
  std::ranges::transform(arguments, words.begin(),
                         [](const std::string& word) { return quoted(word); });
  return fmt::format("{}", fmt::join(words, " "));
}

std::string Command::nickname() const {
  const auto script = std::ranges::find_if(arguments, [](const std::string& word) {
    return word.ends_with(".py") && !word.ends_with("/_lines.py");
  });
  const bool is_module = arguments.size() > 2 && arguments[1] == "-m";
  std::string name = is_module
                         ? arguments[2]
                         : fs::path(script != arguments.end() ? *script : program).stem().string();
  std::erase_if(name,
                [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  return name.empty() ? "job" : name.substr(0, 40);
}

Command resolve_command(std::vector<std::string> words, const std::string& own_name) {
  if (words.empty()) throw Failure(kBadInput, "no command was given; add one, such as train.py");
  const std::string first = words.front();
  const bool runs_itself =
      first.find('/') != std::string::npos && is_program(first) && !shebang_of(first).empty();
  const bool is_script =
      first.ends_with(".py") && !runs_itself && (is_file(first) || !search_path(first));
  if (is_script && !is_file(first)) throw Failure(kNotFound, first + ": no such file");
  if (is_script || first == "-m") words.insert(words.begin(), active_python(own_name));
  return {find_program(words.front()), words};
}

Command with_line_profiler(Command command) {
  std::vector<std::string>& words = command.arguments;
  // A wrapper that is called python, such as pyenv's, takes Python's arguments.
  const bool is_python_wrapper = is_python(command.program) && !command.program.ends_with(".py");
  if (auto shebang = shebang_of(command.program); !shebang.empty() && !is_python_wrapper) {
    if (!names_python(shebang)) {
      throw Failure(kBadInput, fmt::format("--profile-lines needs a Python script, and the #! line "
                                           "of {} names no Python; put python before it",
                                           words.front()));
    }
    words.front() = command.program;
    shebang.push_back(installed_file("_lines.py"));
    words.insert(words.begin(), shebang.begin(), shebang.end());
    return {find_program(words.front()), words};
  }
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "-m" && *word != "-c") {
    const bool takes_value = *word == "-W" || *word == "-X";
    word += takes_value && word + 1 != words.end() ? 2 : 1;
  }
  if (words.end() - word >= 2 && *word == "-m" && word[1] == "memory_profiler")
    word = words.erase(word, word + 2);
  if (!is_python(command.program) || word == words.end() ||
      (word->starts_with('-') && (*word != "-m" || word + 1 == words.end()))) {
    throw Failure(kBadInput, "--profile-lines needs a Python script or module, such as train.py");
  }
  words.insert(word, installed_file("_lines.py"));
  return command;
}

int Command::replace_this_process(const Variables& variables) const {
  std::vector<char*> words;
  words.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    words.push_back(const_cast<char*>(argument.c_str()));
  words.push_back(nullptr);
  for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
  execvp(program.c_str(), words.data());
  return errno;
}

void Command::fail_to_start(int error) const {
  throw Failure(kCannotExecute,
                fmt::format("cannot run {}: {}", program,
                            error == ENOENT ? "its interpreter is missing" : std::strerror(error)));
}

}  // namespace memwhy
