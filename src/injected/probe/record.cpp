#include "injected/probe/record.h"

#include "injected/probe/integrations/import_hook.h"
#include "injected/probe/lifecycle.h"
#include "injected/probe/refusal.h"
#include "injected/probe/stacks/capture.h"
#include "injected/probe/state.h"

namespace memwhy::probe {

double choose(Sampler& sampler, size_t size) {
  if (t_thread.in_probe) return 0;
  // Before the probe has started, even libc may not be ready to be called.
  if (!g_program.has_started) return 0;
  const InProbe in_probe;
  const protocol::Tables* tables = current_tables();
  if (tables == nullptr) {
    sampler.skip_all();
    return 0;
  }
  if (!sampler.seeded()) sampler.reseed(now_ns() * 31 + reinterpret_cast<uintptr_t>(&sampler));
  const uint32_t shift = tables->control.fine_samples > 0 ? tables->control.fine_shift % 8 : 0;
  const double probability = sampler.decide(size, tables->header.interval >> shift);
  request_import_hook();
  return probability;
}

void record(protocol::Block block, double probability) {
  const InProbe in_probe;
  protocol::Tables* tables = g_image.tables;
  if (tables == nullptr) return;
  const uint64_t now = now_ns();
  if (block.born_ns == 0) block.born_ns = now;
  if (block.stack == 0) {
    const Caller caller =
        block.device != 0 ? capture_stack_quickly(*tables, now) : capture_stack(*tables);
    block.stack = caller.stack;
    block.module = caller.module;
  }
  g_image.samples.add(*tables, block, probability, now);
  if (t_thread.was_refused) note_recovery(*tables, block);
  if (block.kind == protocol::BlockKind::kSharedMapping) {
    tables->header.segment_bytes +=
        static_cast<uint64_t>(static_cast<double>(block.size) / probability);
    tables->header.segment_stack = block.stack;
  }
  if (block.device == 0 && tables->control.fine_samples > 0) --tables->control.fine_samples;
  constexpr uint64_t kSamplesPerCheck = 16;
  if (tables->header.samples_taken.fetch_add(1, std::memory_order_relaxed) % kSamplesPerCheck == 0)
    check_recorder(*tables);
}

Moving::Moving(bool is_sampled) : tables_(is_sampled ? g_image.tables.load() : nullptr) {
  if (tables_ != nullptr) ++tables_->header.moves_begun;
}

Moving::~Moving() {
  if (tables_ != nullptr) ++tables_->header.moves_ended;
}

Freeing::Freeing(const void* block) {
  if (block == nullptr || !g_image.samples.may_hold(block) || t_thread.in_probe) return;
  const InProbe in_probe;
  const auto address = reinterpret_cast<uintptr_t>(block);
  tables_ = g_image.tables;
  if (!tables_->header.is_off() && g_image.samples.holds(*tables_, address))
    slot_ = g_image.samples.detach(*tables_, address);
}

Freeing::~Freeing() {
  if (slot_ == 0) return;
  const InProbe in_probe;
  g_image.samples.release(*tables_, slot_);
  if (g_program.python.layout && g_program.python.is_finalizing() != 0) {
    mark_teardown(*tables_);
  }
}

void Freeing::cancel() {
  if (slot_ == 0) return;
  const InProbe in_probe;
  g_image.samples.reattach(*tables_, slot_);
  slot_ = 0;
}

uint64_t Freeing::born_ns() const { return slot_ != 0 ? tables_->samples[slot_].block.born_ns : 0; }

}  // namespace memwhy::probe
