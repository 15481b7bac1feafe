// CPython and its standard library.
#include "analyze/frameworks/python/python.h"

#include <fmt/format.h>

#include "analyze/frameworks/known.h"
#include "common/cpython/origin.h"

namespace memwhy {
namespace {

std::string why_unreadable(const Process& process) {
  return unreadable_python(process.python_version, (process.flags & protocol::kFreeThreaded) != 0);
}

class Python final : public Runtime {
 public:
  [[nodiscard]] std::string_view name() const override { return "Python"; }
  [[nodiscard]] bool runs_in(const Process& process) const override {
    return process.python_version != 0;
  }

  [[nodiscard]] bool is_users_code(const Frame& frame) const override {
    return cpython::origin_of(frame.file) == cpython::Origin::kUser &&
           !any_framework(&Framework::generated, frame.file);
  }

  [[nodiscard]] bool is_import(const Frame& frame) const override {
    return cpython::origin_of(frame.file) == cpython::Origin::kImportSystem;
  }

  [[nodiscard]] bool serves_request(const Frame& frame) const override {
    return has_any(frame.file,
                   {"/socketserver.py", "/gunicorn/http/", "/gunicorn/workers/sync.py",
                    "/gunicorn/workers/gthread.py", "/uvicorn/protocols/", "/starlette/",
                    "/anyio/_backends/", "/flask/app.py", "/django/core/handlers/",
                    "/aiohttp/web_protocol.py", "/tornado/web.py", "/grpc/_server.py"});
  }

  [[nodiscard]] bool is_queue(const Hop& object) const override {
    return mentions(object, "Queue") || is_a(object, "collections.deque");
  }

  [[nodiscard]] std::optional<std::string> how_to_copy_views(const Leak& leak) const override {
    if (leak.is_on_device() || !is_mostly_in(leak, "memoryview")) return std::nullopt;
    return "Append each slice to one bytearray, or keep bytes(view) in place of the view.";
  }

  [[nodiscard]] std::optional<std::string> blind_spot(const Process& process) const override {
    if ((process.flags & protocol::kUnknownInterpreter) == 0) return std::nullopt;
    return why_unreadable(process) +
           ", so its stacks have no Python lines, and nothing has a holder";
  }

  [[nodiscard]] std::optional<Remark> on_unknown_holder(const Leak& leak) const override {
    if ((leak.process().flags & protocol::kUnknownInterpreter) == 0) return std::nullopt;
    return Remark{
        fmt::format("Their line and holder are not known, as {}.", why_unreadable(leak.process())),
        "Run the job once on a Python that memwhy reads."};
  }

  [[nodiscard]] std::optional<Remark> on_copy_on_write() const override {
    return Remark{
        "In Python, merely reading an object writes its reference count.",
        "Keep the dataset in NumPy arrays, tensors or Arrow tables rather than in lists, dicts "
        "and strings, or use fewer workers."};
  }
};

}  // namespace

std::string unreadable_python(uint32_t version, bool is_free_threaded) {
  return fmt::format("it runs {}Python {}.{}, and memwhy reads 3.10 to 3.15 with the GIL",
                     is_free_threaded ? "a free-threaded " : "", version >> 24,
                     version >> 16 & 0xff);
}

const Runtime& python_runtime() {
  static const Python instance;
  return instance;
}

bool is_many_objects_of_native_code(const Leak& leak, Conditions& conditions) {
  constexpr size_t kManyObjects = 16;
  return conditions.holds("only native code refers to its holder",
                          leak.is_rooted_in(Link::kOutside) && leak.holder->root().label.empty()) &&
         conditions.at_least("such objects", Unit::kCount, leak.holder->count_roots(),
                             kManyObjects);
}

}  // namespace memwhy
