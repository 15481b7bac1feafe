// One thread stops for good while it holds the probe's lock. The other must still be able to work.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
#include <thread>

#include "common/protocol/tables.h"

namespace {

constexpr size_t kMiB = 1 << 20;
constexpr size_t kPage = 4096;

std::atomic<bool> g_is_stuck;
char* g_stacks;

void protect_stacks(int protection) {
  mprotect(g_stacks, sizeof memwhy::protocol::Tables::stacks - kPage, protection);
}

char* find_stacks() {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    if (line.find("memfd:memwhy") == std::string::npos) continue;
    const size_t stacks =
        std::stoul(line, nullptr, 16) + offsetof(memwhy::protocol::Tables, stacks);
    return reinterpret_cast<char*>(stacks / kPage * kPage);
  }
  std::exit(2);
}

}  // namespace

int main() {
  g_stacks = find_stacks();
  usleep(500'000);
  // The probe writes a new stack under its lock, so the fault comes there.
  std::signal(SIGSEGV, [](int) {
    protect_stacks(PROT_READ | PROT_WRITE);
    g_is_stuck = true;
    for (;;) pause();
  });
  std::atomic<bool> has_started = false;
  std::thread([&] {
    while (!has_started) usleep(1000);
    protect_stacks(PROT_READ);
    std::free(std::malloc(kMiB));
  }).detach();
  for (has_started = true; !g_is_stuck;) usleep(1000);
  for (int round = 0; round < 300; ++round) {
    std::free(std::memset(std::malloc(kMiB), 1, kMiB));
    usleep(10'000);
  }
  std::puts("finished");
}
