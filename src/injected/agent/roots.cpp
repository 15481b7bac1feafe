#include "injected/agent/roots.h"

#include <cstring>

#include "injected/agent/frames.h"
#include "injected/agent/sandbox.h"

namespace memwhy::agent {

Roots::Roots(Python& python, Walk& walk, Budget& budget, const char* package)
    : python_(python), walk_(walk), package_(package), roots_(budget) {
  attempt([this] { add_modules(); });
  // A thread can end while we look, as that does not need the GIL.
  attempt([this] {
    const Api& api = python_.api;
    for (uintptr_t thread = api.first_thread(api.main_interpreter()); thread != 0;
         thread = api.next_thread(thread)) {
      attempt([&] { add_frames(thread); });
    }
  });
}

void Roots::add_modules() {
  const Object modules = python_.api.modules();
  walk_.fence_off(modules);
  ptrdiff_t position = 0;
  Object name = 0;
  Object module = 0;
  while (python_.api.dict_next(modules, &position, &name, &module) != 0) {
    if (python_.kind_of(module) != Kind::kModule) continue;
    const Object globals = python_.api.module_dict(module);
    char text[16];
    python_.read_text(name, text);
    if (std::strcmp(text, "__main__") == 0) script_ = globals;
    if (walk_.fence_off(globals))
      roots_.push({globals, Node::kModule, author_of(python_.look_up(globals, "__file__"))});
  }
}

void Roots::add_frames(uintptr_t thread) {
  for (uintptr_t address = Frame::running_in(python_, thread).address(); address != 0;) {
    const Frame frame(python_, address);
    const Author author =
        author_of(frame.file_name()) == Author::kUser ? Author::kUser : Author::kOther;
    if (python_.layout.minor == 10) walk_.fence_off(address);  // There, a frame is an object.
    if (!roots_.push({address, Node::kFrame, author})) return;
    // runpy and exec give a script globals that belong to no module.
    if (walk_.fence_off(frame.globals())) roots_.push({frame.globals(), Node::kModule, author});
    address = frame.caller();
  }
}

// It only sets the order, so it can be rougher than the diagnosis's test.
Roots::Author Roots::author_of(Object file_name) {
  char path[512];
  if (python_.read_text(file_name, path) == 0) return Author::kOther;
  if (package_[0] != '\0' && std::strstr(path, package_) != nullptr) return Author::kPackage;
  const bool is_users = std::strncmp(path, "<frozen", 7) != 0 &&
                        std::strstr(path, "-packages/") == nullptr &&
                        std::strstr(path, "/lib/python3") == nullptr;
  return is_users ? Author::kUser : Author::kOther;
}

// Threads are listed newest first and frames innermost first, so frames are taken backwards.
void Roots::walk(Node::Role role, Author author) {
  for (uint32_t at = 0; at < roots_.size() && !walk_.is_over(); ++at) {
    const Root root = roots_[role == Node::kFrame ? roots_.size() - 1 - at : at];
    if (root.role == role && root.author == author && root.address != script_)
      walk_.from_root(root.address, role);
  }
}

void Roots::walk_users() {
  if (script_ != 0) walk_.from_root(script_, Node::kModule);
  walk(Node::kFrame, Author::kUser);
  walk(Node::kModule, Author::kUser);
}

void Roots::walk_libraries() {
  walk(Node::kFrame, Author::kOther);
  if (package_[0] != '\0') {
    walk(Node::kModule, Author::kPackage);
    walk_.follow_native();
  }
  walk(Node::kModule, Author::kOther);
}

uintptr_t Roots::frame_computing(Object object) const {
  for (const Root& root : roots_) {
    if (root.role != Node::kFrame) continue;
    const Frame frame(python_, root.address);
    for (size_t at = frame.variable_count(); at < frame.slot_count(); ++at) {
      if (frame.slot(at) == object) return root.address;
    }
  }
  return 0;
}

}  // namespace memwhy::agent
