#include "injected/probe/lifecycle.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <span>

#include "common/protocol/heap.h"
#include "injected/interpose/host.h"
#include "injected/interpose/modules.h"
#include "injected/probe/next.h"
#include "injected/probe/state.h"

namespace memwhy::probe {

constinit Program g_program;
constinit Image g_image{};
constinit thread_local Thread t_thread;

namespace {

using protocol::Tables;

Tables* g_inherited_tables;
protocol::HeapPublish* g_publish_heap_cache;

// Once the recorder is gone, any user can take its socket's name.
bool is_trusted(int connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         (peer.uid == 0 || peer.uid == geteuid());
}

// Raw system calls throughout: libc's wrappers are cancellation points, and malloc is not one.
// It returns -1 if it fails.
int connect_to_recorder() {
  const int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (connection < 0) return -1;
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const size_t length = std::strlen(g_program.socket_name);
  std::memcpy(address.sun_path + 1, g_program.socket_name, length);
  const size_t address_size = offsetof(sockaddr_un, sun_path) + 1 + length;
  if (syscall(SYS_connect, connection, &address, address_size) == 0 && is_trusted(connection))
    return connection;
  syscall(SYS_close, connection);
  return -1;
}

bool send_to_recorder(std::span<const int> descriptors) {
  const int connection = connect_to_recorder();
  if (connection < 0) return false;
  char byte = 0;
  iovec payload{&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(2 * sizeof(int))] = {};
  const msghdr message{nullptr, 0, &payload, 1, control, sizeof control, 0};
  cmsghdr* rights = CMSG_FIRSTHDR(&message);
  rights->cmsg_len = CMSG_LEN(descriptors.size_bytes());
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), descriptors.data(), descriptors.size_bytes());

  const bool sent = syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) == 1;
  syscall(SYS_close, connection);
  return sent;
}

Tables* map_tables(int descriptor) {
  rlimit file_size{};  // Growing a file past this limit would raise SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &file_size) != 0 || file_size.rlim_cur < sizeof(Tables) ||
      fchmod(descriptor, 0600) != 0 || ftruncate(descriptor, sizeof(Tables)) != 0 ||
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    return nullptr;
  }
  const long address = syscall(SYS_mmap, nullptr, sizeof(Tables), PROT_READ | PROT_WRITE,
                               MAP_SHARED, descriptor, 0L);
  if (address == -1) return nullptr;
  madvise(reinterpret_cast<void*>(address), sizeof(Tables), MADV_DONTDUMP);
  return reinterpret_cast<Tables*>(address);
}

// No descriptor stays open, so the job may close or count its own as it likes.
Tables* attach() {
  const bool forked = g_inherited_tables != nullptr;
  if (forked) syscall(SYS_munmap, g_inherited_tables, sizeof(Tables));
  g_inherited_tables = nullptr;

  const int descriptor =
      static_cast<int>(syscall(SYS_memfd_create, "memwhy", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (descriptor < 0) return nullptr;
  Tables* tables = map_tables(descriptor);
  if (tables != nullptr) {
    protocol::Header& header = tables->header;
    header.magic = protocol::kMagic;
    header.version = protocol::kVersion;
    header.forked = forked ? 1 : 0;
    header.python_version = g_program.python.version;
    header.finalizing = g_program.python.finalizing;
    header.environment = reinterpret_cast<uintptr_t>(&environ);
    header.flags = g_program.flags;
    header.interval = protocol::kFirstInterval;
    header.stack_nodes_used = 1;
    header.pid = getpid();
    syscall(SYS_prctl, PR_GET_NAME, header.name);
    // Under Yama, only the process itself and its ancestors may open this.
    const int memory =
        static_cast<int>(syscall(SYS_openat, AT_FDCWD, "/proc/self/mem", O_RDONLY | O_CLOEXEC));
    const int both[] = {descriptor, memory};
    if (!send_to_recorder({both, memory < 0 ? 1U : 2U})) {
      syscall(SYS_munmap, tables, sizeof(Tables));
      tables = nullptr;
    }
    if (memory >= 0) syscall(SYS_close, memory);
  }
  syscall(SYS_close, descriptor);
  g_program.watched = tables != nullptr;
  if (tables != nullptr && g_publish_heap_cache != nullptr)
    g_publish_heap_cache(&tables->header.heap_cache);
  return g_inherited_tables = tables;
}

void after_fork_in_child() {
  const InProbe in_probe;
  madvise(&g_image, sizeof g_image, MADV_DONTNEED);  // For kernels without MADV_WIPEONFORK.
  t_thread.sampler = {};                             // Or siblings would sample in step.
  current_tables();
}

AddressRange module_of(const void* address) {
  const interpose::Module module = interpose::module_at(address);
  return {module.begin, module.end};
}

// Our heap's mappings are never sampled, so the allocator that matters is the one below it.
AddressRange find_allocator() {
  const AddressRange next = module_of(reinterpret_cast<void*>(g_next.malloc));
  void* below_heap = dlsym(RTLD_NEXT, protocol::kHeapNextEntry);
  if (!next.contains(reinterpret_cast<uintptr_t>(below_heap))) return next;
  g_publish_heap_cache =
      reinterpret_cast<protocol::HeapPublish*>(dlsym(RTLD_NEXT, protocol::kHeapPublishEntry));
  return module_of(reinterpret_cast<protocol::HeapNext*>(below_heap)("malloc"));
}

void note_libc_mmap() {
  g_program.libc_mmap = dlsym(RTLD_NEXT, "__mmap");
  if (g_program.libc_mmap != nullptr)
    std::memcpy(g_program.libc_mmap_start, g_program.libc_mmap, sizeof g_program.libc_mmap_start);
}

uint32_t find_flags() {
  const auto first = [](const char* name) {
    return reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, name));
  };
  uint32_t flags = 0;
  if (!g_program.probe.contains(first("calloc")) && !g_program.probe.contains(first("malloc"))) {
    flags |= protocol::kMallocBypassesProbe;
  }
  if (g_program.allocator.begin != g_program.libc.begin) flags |= protocol::kOtherAllocator;
  if (g_publish_heap_cache != nullptr) flags |= protocol::kOnOurHeap;
  if (g_program.allocator.contains(first("_Znwm"))) flags |= protocol::kNewBypassesProbe;
  if (g_program.python.version != 0 && !g_program.python.layout)
    flags |= protocol::kUnknownInterpreter;
  if (g_program.python.is_free_threaded) flags |= protocol::kFreeThreaded;
  dlerror();
  return flags;
}

// The recorder gets tables that say only why they will stay empty.
void stand_aside() {
  g_program.flags = interpose::has_other_libc() ? protocol::kOtherLibc : protocol::kSanitized;
  if (Tables* tables = attach()) syscall(SYS_munmap, tables, sizeof(Tables));
  g_program.watched = false;
}

[[gnu::constructor]] void start() {
  const InProbe in_probe;
  resolve_next();
  g_program.has_started = true;
  const char* socket_name = std::getenv(protocol::kSocketVariable);
  if (socket_name == nullptr || std::strlen(socket_name) >= sizeof g_program.socket_name) return;
  std::memcpy(g_program.socket_name, socket_name, std::strlen(socket_name));
  if (interpose::is_foreign()) return stand_aside();

  Dl_info self{};
  if (dladdr(&g_program, &self) == 0) return;
  const std::string_view path = g_program.path = self.dli_fname;
  g_program.folder = {path.begin(), path.begin() + (path.rfind('/') + 1)};
  g_program.probe = module_of(&g_program);
  g_program.libc = module_of(dlsym(RTLD_NEXT, "gnu_get_libc_version"));
  g_program.loader = module_of(reinterpret_cast<void*>(getauxval(AT_BASE)));
  g_program.allocator = find_allocator();
  note_libc_mmap();
  g_program.python = cpython::find_interpreter();
  g_program.flags = find_flags();

  madvise(&g_image, sizeof g_image, MADV_WIPEONFORK);
  madvise(&g_image, sizeof g_image, MADV_NOHUGEPAGE);  // It is sparse.
  interpose::register_fork_handlers(nullptr, nullptr, after_fork_in_child);
  g_program.wants_import_hook = std::getenv(protocol::kNoStepsVariable) == nullptr;
  g_program.watched = true;
  current_tables();
}

[[gnu::destructor]] void stop() {
  Tables* tables = g_image.tables;
  if (tables == nullptr || tables->header.pid != getpid()) return;  // A child of vfork shares them.
  mark_teardown(*tables);
  if (rusage usage{}; getrusage(RUSAGE_SELF, &usage) == 0)
    tables->header.kernel_peak = static_cast<uint64_t>(usage.ru_maxrss) << 10;
}

}  // namespace

// Python's worker processes end this way, which runs no destructor.
MEMWHY_HOOK void _exit(int status) {
  stop();
  g_next.exit_now(status);
  __builtin_unreachable();
}

void check_recorder(Tables& tables) {
  const int recorder = tables.control.recorder_pid;
  if (recorder > 0 && kill(recorder, 0) != 0 && errno == ESRCH)
    tables.header.flags |= protocol::kRecorderGone;
}

bool wake_recorder() {
  const int connection = connect_to_recorder();
  return connection >= 0 && syscall(SYS_close, connection) == 0;
}

Tables* current_tables() {
  if (g_program.watched && !g_image.attach_tried.load() && !g_image.attach_tried.exchange(true)) {
    g_image.tables = attach();
  }
  Tables* tables = g_image.tables.load(std::memory_order_acquire);
  return tables != nullptr && !tables->header.is_off() ? tables : nullptr;
}

uint64_t now_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

void mark_teardown(Tables& tables) {
  if (tables.header.teardown_ns == 0) tables.header.teardown_ns = now_ns();
}

}  // namespace memwhy::probe
