// Each rule, on the paths that a search would have recorded.

#include <gmock/gmock.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "analyze/causes/rule.h"
#include "analyze/diagnose.h"
#include "output/explain.h"
#include "simulated_run.h"

namespace memwhy {
namespace {

using testing::HasSubstr;
using Hops = std::vector<Hop>;

Hop attribute(const std::string& name, const std::string& type,
              std::optional<int64_t> length = {}) {
  return {{}, Link::kAttribute, name, type, length};
}
Hop item(const std::string& type) { return {{}, Link::kIndex, "", type}; }
Hop entry(const std::string& type) { return {{}, Link::kKey, "", type}; }
Hop native(const std::string& classes) { return {{}, Link::kNative, "", classes}; }
Hop script() { return {{}, Link::kModule, "__main__"}; }
Hop list() { return attribute("kept", "list", 20); }
Hop tensor() { return item("torch.Tensor torch._C.TensorBase"); }

class CausesTest : public testing::Test {
 protected:
  StackId leak(const Frame& innermost = native_frame("alloc"),
               BlockKind kind = BlockKind::kMalloc) {
    return job_.allocate({python_frame("/project/train.py", ++line_), innermost}, climbing(10),
                         kind);
  }

  // Twenty blocks, whose paths share `trunk` and then each have their own `branch`.
  void reach(StackId stack, const Hops& trunk, const Hops& branch, Bytes viewed = 0) {
    const std::optional<uint32_t> fork = append(std::nullopt, trunk, 0);
    for (int block = 0; block < 20; ++block)
      search_.targets.push_back({stack, append(fork, branch, block), kMiB, kMiB, viewed});
  }

  void reach_one(StackId stack, const Hops& path, Bytes size, Bytes viewed) {
    search_.targets.push_back({stack, append(std::nullopt, path, 0), size, size, viewed});
  }

  // What was reached so far becomes an earlier search.
  void search_again() {
    job_.evidence.searches.push_back(search_);
    search_ = {.time = search_.time + 2, .outcome = SearchOutcome::kComplete};
  }

  Finding only_finding() {
    job_.run(10);
    job_.evidence.searches.push_back(search_);
    const Diagnosis diagnosis = diagnose(job_.evidence);
    EXPECT_EQ(diagnosis.findings.size(), 1);
    return diagnosis.findings.at(0);
  }

  std::string_view cause() { return only_finding().explanation.cause.name(); }

  SimulatedRun job_;
  Search search_{.time = 5, .outcome = SearchOutcome::kComplete};

 private:
  std::optional<uint32_t> append(std::optional<uint32_t> parent, const Hops& hops, int number) {
    for (Hop hop : hops) {
      hop.parent = parent;
      if (hop.link == Link::kIndex || (hop.link == Link::kKey && hop.label.empty() && number < 3))
        hop.label = std::to_string(number);
      parent = search_.hops.size();
      search_.hops.push_back(hop);
    }
    return parent;
  }

  int line_ = 0;
};

TEST(Rules, AreTriedInThisOrder) {
  const std::vector<std::string_view> expected{
      // It stopped, or it must stop.
      "levelled-off", "preallocated", "released", "bounded", "undecided", "idle-pool",
      "one-forward-pass", "two-forward-passes", "last-evaluation",
      // It is garbage, or behind .NET.
      "awaiting-gc", "torchsharp-scalars", "torchsharp-optimizers", "torchsharp-temporaries",
      "dotnet-undisposed", "torchsharp-scope", "torchsharp-graphs",
      // What the blocks are a part of.
      "gradient-tape", "autograd-graph", "open-figures", "pinned-memory", "shared-tensors",
      "shared-memory", "view-pins-base",
      // Anything else behind .NET.
      "dotnet-referenced",
      // A package's globals.
      "package-globals",
      // What the holder's items are.
      "tracebacks", "callbacks", "native-callbacks", "running-calls", "unreleased-objects",
      // What kind of container holds it.
      "tensorflow-data", "memoised-items", "keyed-cache", "tensorflow-runtime", "native-variable",
      "native-cache",
      // Anything that is held, or is not.
      "held", "unreleased-values", "native-leak"};
  std::vector<std::string_view> names;
  for (const Rule* rule : Rule::all()) names.push_back(rule->name);
  EXPECT_EQ(names, expected);
}

TEST(Rules, HaveAPriorityOfTheirOwn) {
  const std::vector<const Rule*>& rules = Rule::all();
  const auto tie = std::ranges::adjacent_find(rules, {}, &Rule::priority);
  EXPECT_TRUE(tie == rules.end()) << (*tie)->name;
}

TEST_F(CausesTest, ExplainNamesTheWinnerTheRunnerUpAndWhatRuledOutTheRest) {
  reach(leak(), {script(), list()}, {item("ValueError"), attribute("__traceback__", "traceback")});
  only_finding();
  const std::string text = explain_report(job_.evidence, diagnose(job_.evidence), 200);
  EXPECT_THAT(text, HasSubstr("WON  tracebacks\n"));
  EXPECT_THAT(text, HasSubstr("yes  share behind tracebacks: 100% (needs at least 50%)"));
  EXPECT_THAT(text, HasSubstr("also held, but it comes later"));
  EXPECT_THAT(text, HasSubstr("no   autograd-graph, which needs: share behind autograd nodes: 0%"));
}

TEST_F(CausesTest, Held) {
  reach(leak(),
        {script(), attribute("trainer", "m.Trainer"), attribute("metrics", "list", 1),
         item("m.Metric"), list()},
        {item("numpy.ndarray")}, kMiB);
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "held");
  EXPECT_EQ(finding.holder, "trainer.metrics[0].kept");
  EXPECT_THAT(finding.holder_detail, HasSubstr("list, 20 items"));
}

TEST_F(CausesTest, NamesInTheJobDecideNothing) {
  reach(leak(), {script(), attribute("lru_cache_of_figures", "list", 20)},
        {item("job.FigureManager")});
  EXPECT_EQ(cause(), "held");
}

TEST_F(CausesTest, LinesWithOneHolderAreOneFinding) {
  for (int line = 0; line < 3; ++line) reach(leak(), {script(), list()}, {item("bytes")});
  EXPECT_NEAR(only_finding().bytes, 300 * kMiB, 10 * kMiB);
}

TEST_F(CausesTest, KeyedCache) {
  reach(leak(), {script(), attribute("grids", "dict", 20)}, {entry("bytes")});
  const Explanation explanation = only_finding().explanation;
  EXPECT_EQ(explanation.cause.name(), "cache");
  EXPECT_THAT(explanation.evidence, HasSubstr("such as 0, 1, 2"));
}

TEST_F(CausesTest, MemoisedFunction) {
  reach(leak(),
        {script(),
         attribute("decode", "functools._lru_cache_wrapper"),
         {{}, Link::kUnnamed, "", "dict", 20}},
        {entry("bytes")});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.holder, "decode");
  EXPECT_THAT(finding.explanation.advice, HasSubstr("small maxsize"));
}

TEST_F(CausesTest, AutogradGraph) {
  reach(leak(), {script(), list()},
        {tensor(), native("torch::autograd::generated::AddBackward0 c10::TensorImpl")}, 4);
  EXPECT_EQ(cause(), "autograd-graph");
}

TEST_F(CausesTest, AGradientIsNotAGraph) {
  reach(leak(), {script(), list()},
        {tensor(), native("c10::TensorImpl torch::autograd::AutogradMeta")});
  EXPECT_EQ(cause(), "held");
}

TEST_F(CausesTest, AGradientsGraphIsNotARunningTotal) {
  const std::string meta = " torch::autograd::AutogradMeta c10::TensorImpl";
  reach(leak(), {script(), attribute("weight", tensor().type)},
        {native("torch::autograd::generated::AddBackward0" + meta + meta)});
  EXPECT_THAT(only_finding().explanation.advice, HasSubstr("set_to_none"));
}

TEST_F(CausesTest, ViewPinsBase) {
  reach(leak(), {script(), list()}, {tensor(), native("c10::TensorImpl")}, 4 * kKiB);
  const Explanation explanation = only_finding().explanation;
  EXPECT_EQ(explanation.cause.name(), "view-pins-base");
  EXPECT_THAT(explanation.advice, HasSubstr(".clone() alone"));
}

TEST_F(CausesTest, OpenFigures) {
  reach(leak(), {script(), attribute("figs", "dict", 20)},
        {entry("matplotlib.backend_bases.FigureManagerBase"), native("")});
  EXPECT_EQ(cause(), "open-figures");
}

TEST_F(CausesTest, AwaitingGc) {
  search_.collector_enabled = false;
  reach(leak(), {},
        {{{}, Link::kGarbage, "", "m.Batch"},
         attribute("on_done", "method"),
         attribute("__self__", "m.Batch")});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "awaiting-gc");
  EXPECT_EQ(finding.holder, "Batch.on_done.__self__");
  EXPECT_THAT(finding.explanation.evidence, HasSubstr("turned off"));
}

TEST_F(CausesTest, CallbacksWithoutPyTorchGetNoAdviceForIt) {
  reach(leak(), {script(), attribute("hooks", "dict", 20)},
        {entry("method"), attribute("__self__", "m.Map")});
  EXPECT_EQ(only_finding().explanation.advice, "Register once, or unregister each when done.");
}

TEST_F(CausesTest, TheJobsMethodsInARegistryOfPythonsAreTheJobsToRemove) {
  const StackId stack = leak(python_frame("/usr/lib/python3.11/weakref.py", 1));
  reach(stack, {{{}, Link::kModule, "weakref", "module"}, attribute("_registry", "dict", 20)},
        {entry("method"), attribute("__self__", "__main__.Trial")});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.advice, "Register once, or unregister each when done.");
  EXPECT_FALSE(finding.culprit);
}

TEST_F(CausesTest, ATensorsHooksAreCallbacks) {
  const Hop hooks{{}, Link::kUnnamed, "", "collections.OrderedDict dict", 20};
  reach(leak(), {script(), attribute("weight", tensor().type), hooks},
        {entry("function"), attribute("__defaults__", "tuple", 1)});
  EXPECT_THAT(only_finding().explanation.advice, HasSubstr("handle.remove()"));
}

TEST_F(CausesTest, AVariableOfEachOfManyCallsIsNoObjectThatGrows) {
  reach(leak(), {}, {{{}, Link::kFrame, "upload"}, {{}, Link::kLocal, "data", "numpy.ndarray"}});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.holder, "upload(): data");
  EXPECT_THAT(finding.explanation.evidence, HasSubstr("20 calls"));
}

TEST_F(CausesTest, APassThatTwoSearchesMetDoesNotDisplaceAListThatOneSaw) {
  const StackId stack = leak();
  const Hops pass{{{}, Link::kFrame, "forward"}, {{}, Link::kLocal, "input", "torch.Tensor"}};
  reach_one(stack, pass, kMiB, 0);
  search_again();
  reach_one(stack, pass, 2 * kMiB, 0);
  reach(stack, {{{}, Link::kFrame, "main"}, {{}, Link::kLocal, "outputs", "list", 20}}, {tensor()});
  EXPECT_EQ(only_finding().holder, "main(): outputs");
}

TEST_F(CausesTest, WhatMerelyLiesInAPoolDoesNotHoldIt) {
  reach(leak(native_frame("tsl::BFCAllocator::Extend")), {script(), attribute("model", "m.Model")},
        {item("EagerTensor"), native("tensorflow::Buffer")});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.holder, std::nullopt);
  EXPECT_THAT(finding.explanation.advice, HasSubstr("TF_ONEDNN_USE_SYSTEM_ALLOCATOR=1"));
}

TEST_F(CausesTest, ADatasetThatFillsMostOfAPoolDoesNotHideTheListThatEnlargesIt) {
  const StackId pool = leak(native_frame("grow", "/env/site-packages/pyarrow/libarrow.so.2000"),
                            BlockKind::kAnonymousMapping);
  const auto reach_both = [&](int64_t tables) {
    for (int column = 0; column < 10; ++column)
      reach(pool, {script(), attribute("dataset", "pyarrow.lib.Table")}, {native("arrow::Buffer")});
    reach(pool, {script(), attribute("kept", "list", tables)}, {item("pyarrow.lib.Table")});
  };
  reach_both(20);
  search_again();
  reach_both(40);
  EXPECT_EQ(only_finding().holder, "kept");
}

TEST_F(CausesTest, APoolIsOneLeakWhicheverLinesEnlargedIt) {
  for (int line = 0; line < 3; ++line) leak(native_frame("tsl::BFCAllocator::Extend"));
  EXPECT_NEAR(only_finding().bytes, 300 * kMiB, 10 * kMiB);
}

TEST_F(CausesTest, ListsThatOneLineFeedsAlikeAreOneHolder) {
  const StackId stack = leak();
  for (const char* key : {"'image'", "'mask'", "'logits'", "'depth'", "'flow'"}) {
    reach(stack, {script(), attribute("history", "dict", 5), {{}, Link::kKey, key, "list", 20}},
          {tensor()});
  }
  EXPECT_EQ(only_finding().holder, "history[...]");
}

TEST_F(CausesTest, SiblingsGrowByNewOnesThoughTheFirstStaysAsItIs) {
  const StackId stack = leak();
  const auto reach_outputs = [&](int count) {
    for (int cell = 1; cell <= count; ++cell)
      reach_one(stack, {script(), attribute("_" + std::to_string(cell), "bytes")}, 8 * kMiB, 0);
  };
  reach_outputs(1);
  search_again();
  reach_outputs(6);
  EXPECT_EQ(only_finding().holder, "Out");
}

TEST_F(CausesTest, WhatTheFirstOfManyLinesMadeDoesNotHoldTheRest) {
  const auto made_at = [&](int line, Bytes size) {
    return job_.allocate({python_frame("/project/train.py", line)},
                         [=](Seconds now) { return now > 0.8 * line ? size : 0; });
  };
  reach_one(made_at(1, 3 * kMiB), {script(), attribute("labels", "numpy.ndarray")}, 3 * kMiB, 0);
  for (int line = 2; line <= 12; ++line) made_at(line, 24 * kMiB);
  search_.time = 1;
  EXPECT_EQ(only_finding().holder, std::nullopt);
}

TEST_F(CausesTest, AListThatHasMostIsNotJoinedToItsSiblings) {
  const StackId stack = leak();
  const auto in_history = [](const char* key) {
    return Hops{script(), attribute("history", "dict", 3), {{}, Link::kKey, key, "list", 20}};
  };
  reach(stack, in_history("'image'"), {tensor()});
  for (const char* key : {"'loss'", "'label'"}) reach_one(stack, in_history(key), kMiB, kMiB);
  EXPECT_EQ(only_finding().holder, "history['image']");
}

TEST_F(CausesTest, ATensorIsNotTheHolderOfAllThatItsDeviceKnows) {
  reach(leak(), {script(), attribute("loss", "EagerTensor")},
        {native("tensorflow::Var tensorflow::ThreadPoolDevice tensorflow::TensorHandle")});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "unknown");
  EXPECT_FALSE(finding.holder);
}

TEST_F(CausesTest, ACachedDatasetIsNotBlamedOnItsLatestElement) {
  reach(leak(), {script(), attribute("image", "EagerTensor")},
        {native("tensorflow::data::IteratorResource tensorflow::ThreadPoolDevice")});
  const Finding finding = only_finding();
  EXPECT_THAT(finding.explanation.advice, HasSubstr("cache()"));
  EXPECT_FALSE(finding.holder);
}

TEST_F(CausesTest, Tracebacks) {
  reach(leak(), {script(), list()}, {item("ValueError"), attribute("__traceback__", "traceback")});
  EXPECT_THAT(only_finding().explanation.advice, HasSubstr("str(error)"));
}

TEST_F(CausesTest, SharedMemory) {
  reach(leak(native_frame("at::MapAllocator::MapAllocator"), BlockKind::kSharedMapping),
        {script(), list()}, {tensor()}, 4);
  EXPECT_EQ(cause(), "shared-memory");
}

TEST_F(CausesTest, NativeLeak) {
  reach(leak(native_frame("decode_frame")), {}, {});
  const Explanation explanation = only_finding().explanation;
  EXPECT_EQ(explanation.cause.name(), "native-leak");
  EXPECT_THAT(explanation.evidence, HasSubstr("decode_frame in libx.so"));
}

TEST_F(CausesTest, ASearchCutShortProvesNoLeak) {
  search_.outcome = SearchOutcome::kOutOfTime;
  reach(leak(), {}, {});
  EXPECT_EQ(cause(), "unknown");
}

TEST_F(CausesTest, ABufferIsHeldEvenIfTheSearchCameWhileItWasRebuilt) {
  search_.outcome = SearchOutcome::kOutOfTime;
  const StackId stack = leak();
  reach(stack, {script(), list()}, {item("bytes")});
  search_.targets.resize(1);
  search_.targets.push_back({stack, std::nullopt, kMiB + kKiB, kMiB + kKiB});
  EXPECT_EQ(cause(), "held");
}

TEST_F(CausesTest, NoSearchNoCause) {
  leak();
  EXPECT_EQ(cause(), "unknown");
}

TEST_F(CausesTest, ASearchForAMinorStackOfTheLineProvesNoLeak) {
  const Frame line = python_frame("/project/train.py", 1);
  job_.allocate({line, native_frame("render")}, climbing(10));
  search_.targets = {{job_.allocate({line, native_frame("pool")}, climbing(1)), {}, kMiB, kMiB}};
  EXPECT_EQ(cause(), "unknown");
}

TEST_F(CausesTest, AStalePointerIntoTheNextCopyOfATableDoesNotMakeAHolder) {
  const StackId stack = leak();
  reach_one(stack, {script(), attribute("table", "numpy.ndarray")}, 88 * kMiB, 88 * kMiB);
  const Hop library{{}, Link::kModule, "pyarrow.lib"};
  reach_one(stack, {library, attribute("nanny", "Nanny"), native("arrow::Registry")}, 89 * kMiB, 0);
  EXPECT_EQ(only_finding().holder, "table");
}

TEST_F(CausesTest, AKnownCacheThatTwoLinesFillIsOneFinding) {
  leak(native_frame("dnnl_primitive_create"));
  leak(native_frame("dnnl_primitive_create"));
  const Finding finding = only_finding();
  EXPECT_GT(finding.bytes, 180 * kMiB);
  ASSERT_EQ(finding.members.size(), 1);
  EXPECT_EQ(finding.members[0].bytes, finding.bytes);
}

TEST_F(CausesTest, AKnownCacheThatTwoLinesFillGrowsByBothInEachStep) {
  leak(native_frame("dnnl_primitive_create"));
  leak(native_frame("dnnl_primitive_create"));
  job_.run(10);
  for (int64_t steps = 0; Period & period : job_.evidence.periods)
    period.marks.push_back({0, protocol::kStepMark, ++steps});
  const Pace pace = only_finding().pace.value_or(Pace{});
  EXPECT_NEAR(static_cast<double>(pace.bytes) / kMiB, 2, 0.2);
}

TEST_F(CausesTest, AKnownCacheHasItsLargestLineAndNoPassingHolder) {
  const Frame call = python_frame("/env/site-packages/tensorflow/polymorphic_function/f.py", 1);
  const Frame tracing = native_frame("TF_GraphToFunction");
  reach(job_.allocate({python_frame("/project/train.py", 9), call, tracing}, climbing(1)),
        {script(), attribute("traces", "dict", 2)}, {native("tensorflow::EagerContext")});
  job_.allocate({python_frame("/project/train.py", 10), call, tracing}, climbing(10));
  const Finding finding = only_finding();
  EXPECT_EQ(finding.site.value_or(Frame{}).line, 10);
  EXPECT_GT(finding.bytes, 105 * kMiB);
  EXPECT_FALSE(finding.holder);
}

TEST_F(CausesTest, AKnownCacheIsNotALeak) {
  reach(leak(native_frame("cudnnBackendFinalize")), {}, {});
  const Explanation explanation = only_finding().explanation;
  EXPECT_EQ(explanation.cause.name(), "cache");
  EXPECT_THAT(explanation.advice, HasSubstr("TORCH_CUDNN_V8_API_LRU_CACHE_LIMIT"));
}

TEST_F(CausesTest, AKnownCacheDoesNotOverruleAListOfTheJobs) {
  reach(leak(native_frame("dnnl_primitive_create")), {script(), list()}, {item("bytes")});
  EXPECT_EQ(cause(), "held");
}

TEST_F(CausesTest, AStalePointerBehindAListOfTheJobsDoesNotOverruleAKnownCache) {
  reach_one(leak(native_frame("dnnl_primitive_create")),
            {script(), list(), tensor(), native("c10::TensorImpl"), native("")}, 90 * kMiB, 0);
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "cache");
  EXPECT_FALSE(finding.holder);
}

TEST_F(CausesTest, LostObjectsAreOnlyLikelyToBeTheFaultOfTheOneOtherExtension) {
  job_.evidence.packages = {{"/env/site-packages/numpy", "numpy", "2.0"},
                            {"/env/site-packages/packer", "packer", "1.2"}};
  job_.evidence.processes[0].extensions = "numpy packer";
  reach(leak(native_frame("PyArray_NewFromDescr", "/env/site-packages/numpy/core.so")), {}, {});
  const Finding finding = only_finding();
  EXPECT_THAT(finding.explanation.advice, HasSubstr("upgrade from packer 1.2"));
  EXPECT_FALSE(finding.is_shown());
}

TEST_F(CausesTest, LostObjectsThatSeveralExtensionsMayHaveHadBlameNone) {
  job_.evidence.packages = {{"/env/site-packages/codec", "codec", "2.0"},
                            {"/env/site-packages/packer", "packer", "1.2"}};
  job_.evidence.processes[0].extensions = "codec packer";
  reach(leak(native_frame("PyUnicode_New")), {}, {});
  const Finding finding = only_finding();
  EXPECT_FALSE(finding.culprit);
  EXPECT_THAT(finding.explanation.advice, HasSubstr("codec 2.0, packer 1.2"));
}

TEST_F(CausesTest, AnImportDoesNotShowThatTheJobUsesAnExtension) {
  job_.evidence.packages = {{"/env/site-packages/codec", "codec", "2.0"},
                            {"/env/site-packages/packer", "packer", "1.2"}};
  job_.evidence.processes[0].extensions = "codec packer";
  const Frame job = python_frame("/project/train.py", 90);
  const Frame codec = python_frame("/env/site-packages/codec/core.py", 1);
  const auto little = [](Seconds) { return kMiB; };
  job_.allocate({job, python_frame("<frozen importlib._bootstrap>", 241), codec}, little);
  job_.allocate({job, python_frame("/env/site-packages/packer/core.py", 1), codec}, little);
  reach(leak(native_frame("PyUnicode_New")), {}, {});
  EXPECT_THAT(only_finding().explanation.advice, HasSubstr("upgrade from packer 1.2"));
}

TEST_F(CausesTest, ALibrarysWorkspaceOnTheSameLineDoesNotHideALeak) {
  const StackId stack = leak(native_frame("solve"));
  reach(stack, {}, {});
  reach_one(stack, {{{}, Link::kVariable, "workspace", "libblas.so"}, native("")}, 12 * kMiB, 0);
  EXPECT_EQ(cause(), "native-leak");
}

TEST_F(CausesTest, AStaleWordOfALibraryDoesNotHoldSomeOfManyLostObjects) {
  const StackId stack = leak(native_frame("export"));
  reach(stack, {}, {});
  reach(stack, {}, {});
  reach(stack, {{{}, Link::kVariable, "", "libother.so"}, native("")},
        {{{}, Link::kUnnamed, "", "numpy.ndarray"}});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "native-leak");
  EXPECT_FALSE(finding.holder);
}

TEST_F(CausesTest, AStaleWordOnAStackDoesNotHoldSomeOfManyLostObjects) {
  const StackId stack = leak(native_frame("export"));
  reach(stack, {}, {});
  reach(stack, {}, {});
  reach(stack, {{{}, Link::kStack}, native("")}, {{{}, Link::kUnnamed, "", "numpy.ndarray"}});
  EXPECT_EQ(cause(), "native-leak");
}

TEST_F(CausesTest, BlocksAreKeptIfALibrarysVariableLeadsToAll) {
  reach(leak(), {{{}, Link::kVariable, "plans", "libplan.so"}, native("")}, {});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "cache");
  EXPECT_TRUE(finding.is_shown());
}

TEST_F(CausesTest, BlocksMayBeLostIfALibrarysVariableLeadsToOnlyPart) {
  const StackId stack = leak();
  reach(stack, {{{}, Link::kVariable, "", "libplan.so"}, native("")}, {});
  reach(stack, {}, {});
  const Finding finding = only_finding();
  EXPECT_EQ(finding.explanation.cause.name(), "unknown");
  EXPECT_THAT(finding.explanation.evidence, HasSubstr("nothing that leads to 50% of these blocks"));
  EXPECT_EQ(finding.holder, "(a variable of libplan.so)");
  EXPECT_EQ(finding.holder_detail, "");
}

TEST_F(CausesTest, SearchesForThePeakNameTheHolderIfNoOtherEnded) {
  const StackId stack = leak();
  for (const int64_t length : {20, 40}) {
    reach(stack, {script(), attribute("kept", "list", length)}, {item("bytes")});
    search_.outcome = SearchOutcome::kOutOfTime;
    search_again();
  }
  std::swap(job_.evidence.searches, job_.evidence.peak_searches);
  search_.outcome = SearchOutcome::kFailed;
  const Finding finding = only_finding();
  EXPECT_EQ(finding.holder, "kept");
  EXPECT_FALSE(finding.is_shown());
}

TEST_F(CausesTest, APoolIsNotALeak) {
  reach(leak(native_frame("grow", "/env/site-packages/pyarrow/libarrow.so.2000"),
             BlockKind::kAnonymousMapping),
        {}, {});
  EXPECT_THAT(only_finding().explanation.advice, HasSubstr("ARROW_DEFAULT_MEMORY_POOL=system"));
}

}  // namespace
}  // namespace memwhy
