// The job can write anything into the memory that it shares with the recorder.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstring>
#include <random>

#include "analyze/diagnose.h"
#include "collect/probe_link.h"
#include "model/recording/reader.h"
#include "model/recording/writer.h"
#include "model/thinning.h"
#include "output/json.h"
#include "output/terminal.h"

namespace memwhy {
namespace {

using protocol::Tables;

Descriptor tables_file(size_t size, int seals) {
  Descriptor file(memfd_create("tables", MFD_ALLOW_SEALING));
  const uint64_t start[] = {protocol::kMagic, protocol::kVersion};
  EXPECT_EQ(ftruncate(file.get(), static_cast<off_t>(size)), 0);
  EXPECT_EQ(write(file.get(), start, sizeof start), sizeof start);
  fcntl(file.get(), F_ADD_SEALS, seals);
  return file;
}

// Small numbers pass the first checks, and so reach further than noise would.
void scribble(void* begin, size_t size, std::mt19937& random) {
  for (size_t at = 0; at + 4 <= size; at += 4) {
    const uint32_t choice = random() % 16;
    const uint32_t value = choice < 5    ? 0
                           : choice < 10 ? random() % 10
                           : choice < 11 ? ~0U
                                         : random();
    if (choice < 12) std::memcpy(static_cast<char*>(begin) + at, &value, sizeof value);
  }
}

void add_peaks(HighWaterReader& reader, Evidence& evidence) {
  if (const auto refusal = reader.take_refusal(RunClock()))
    evidence.failed_allocations[0] = *refusal;
  evidence.peaks.clear();
  for (const DeviceId device : {0, 1}) {
    if (const auto high = reader.take(device, false, RunClock()))
      evidence.peaks.push_back({0, device, 0, reader.group(high->blocks, RunClock())});
  }
}

TEST(HostileTables, AreRefusedUnlessTheyCannotShrink) {
  EXPECT_FALSE(SharedTables::map(tables_file(sizeof(Tables), 0)));
  EXPECT_FALSE(SharedTables::map(tables_file(4096, F_SEAL_SHRINK)));
}

TEST(HostileTables, StillGiveARecordingThatOpens) {
  const std::string path = testing::TempDir() + "hostile" + std::to_string(getpid());
  size_t rows = 0;
  size_t samples = 0;
  for (unsigned seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    std::optional<SharedTables> shared =
        SharedTables::map(tables_file(sizeof(Tables), F_SEAL_SHRINK));
    ASSERT_TRUE(shared);
    Tables& tables = **shared;
    Evidence evidence{.processes = {{.pid = getpid(), .probed = true}}};
    StackStore store(evidence);
    ProbeLink link(0, getpid(), std::move(*shared), LiveBlocks(getpid(), tables), store);
    for (int reading = 1; reading <= 6; ++reading) {
      scribble(&tables.header, sizeof tables.header, random);
      for (void* table : std::initializer_list<void*>{tables.marks, tables.samples, tables.stacks,
                                                      tables.lines, tables.text, &tables.cells})
        scribble(table, 8192, random);
      scribble(tables.high_water, sizeof tables.high_water, random);
      scribble(&tables.refusal, sizeof tables.refusal, random);
      Period period{reading, static_cast<Seconds>(reading), {{}}};
      const std::vector<LiveBlock> blocks = link.read_blocks();
      link.symbolize(blocks);
      link.read_header(evidence.processes[0], RunClock());
      link.add_usage(blocks, period);
      group_by_age(period.deaths, period.id);
      link.add_marks(period.marks, RunClock());
      rows += period.usage.size();
      evidence.periods.push_back(period);
      link.add_cells(evidence);
      add_peaks(link.high_water(), evidence);
      samples += link.samples_for({.stacks = {0, 1, 2, 3}})().size();
    }
    create_recording(path, evidence.run, true);
    RecordingWriter(path).write(evidence);
    const Evidence read = read_recording(path);
    const Diagnosis diagnosis = diagnose(read);
    EXPECT_NE(json_report(read, diagnosis), "");
    EXPECT_EQ(terminal_report(read, diagnosis, {}).find('\033'), std::string::npos);
  }
  unlink(path.c_str());
  EXPECT_GT(rows, 50);
  EXPECT_GT(samples, 10);
}

}  // namespace
}  // namespace memwhy
