// Uses what the preloaded libraries stand in front of. The tests build it with other C libraries
// and with sanitizers. With an argument it writes past a block, which a sanitizer must report.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kSize = 1 << 20 };

static void* work(void* unused) {
  for (int round = 0; round < 40; ++round) {
    void* aligned = NULL;
    char* grown = realloc(calloc(1, 100), kSize);
    char* mapped = mmap(NULL, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (grown == NULL || mapped == MAP_FAILED || posix_memalign(&aligned, 4096, kSize) != 0)
      abort();
    memcpy(aligned, memcpy(grown, mapped, kSize), kSize);
    munmap(mapped, kSize);
    free(grown);
    free(aligned);
  }
  return unused;
}

int main(int count, char** words) {
  if (count > 1) {
    volatile char* block = malloc(kSize);
    block[kSize] = words[1][0];
    free((void*)block);
  }
  pthread_t thread;
  if (pthread_create(&thread, NULL, work, NULL) != 0) return 1;
  work(NULL);
  pthread_join(thread, NULL);
  if (fork() == 0) {
    work(NULL);
    execv("/bin/echo", (char*[]){"echo", "child", NULL});
    _exit(1);
  }
  wait(NULL);
  puts("parent");
  return 7;
}
