#include <gtest/gtest.h>

#include "analyze/cluster.h"
#include "output/processes.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

// Each rank has the code in a folder of its own.
Evidence node(int rank, double mebibytes_per_second, int line = 3) {
  SimulatedRun job;
  job.evidence.run.host = "node" + std::to_string(rank);
  job.evidence.processes[0].rank = rank;
  job.allocate({python_frame("/" + job.evidence.run.host + "/train.py", line)},
               climbing(mebibytes_per_second));
  job.run(20);
  return job.evidence;
}

Cluster cluster_of(const std::vector<Evidence>& nodes) {
  Cluster cluster;
  for (const Evidence& evidence : nodes) cluster.add(evidence.run.host, evidence);
  return cluster;
}

TEST(Cluster, OneLeakIsOneFindingAndItsWorstRankIsNamed) {
  const Cluster cluster = cluster_of({node(0, 5), node(1, 30), node(2, 5)});
  const Diagnosis diagnosis = cluster.diagnosis();
  ASSERT_EQ(diagnosis.findings.size(), 1);
  EXPECT_NEAR(diagnosis.findings[0].per_second, 40 * kMiB, kMiB);
  EXPECT_TRUE(members_of(diagnosis.findings[0], diagnosis).starts_with("all 3 ranks; rank 1 has"));
  EXPECT_EQ(odd_rank(diagnosis), 1);
  EXPECT_EQ(cluster.recording(), "node1");
}

TEST(Cluster, LeaksOnOtherLinesStayApart) {
  const Diagnosis diagnosis = cluster_of({node(0, 9), node(1, 5, 8), node(2, 0)}).diagnosis();
  ASSERT_EQ(diagnosis.findings.size(), 2);
  EXPECT_EQ(members_of(diagnosis.findings[0], diagnosis), "rank 0 only, of 3, on node0");
  EXPECT_EQ(members_of(diagnosis.findings[1], diagnosis), "rank 1 only, of 3, on node1");
}

TEST(Cluster, ARankThatHasTheLibrariesToItselfDoesNotDiffer) {
  Evidence alone = node(1, 1);
  for (Period& period : alone.periods) period.accounts[0].ledger[Part::kFiles] = 400 * kMiB;
  EXPECT_FALSE(odd_rank(cluster_of({node(0, 1), alone, node(2, 1)}).diagnosis()));
}

TEST(Cluster, TheNodeThatRanOutOfMemoryLeads) {
  Evidence killed = node(1, 2);
  killed.run.exit = {.out_of_memory = true};
  EXPECT_EQ(cluster_of({node(0, 30), killed}).recording(), "node1");
}

}  // namespace
}  // namespace memwhy
