// The usual ways to make a PyTorch job fit, each with an estimate of the peak that would remain.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analyze/frameworks/known.h"
#include "analyze/frameworks/pytorch/gpu.h"
#include "analyze/frameworks/pytorch/roles.h"

namespace memwhy {
namespace {

// The activations of one series of like modules, such as a transformer's blocks.
struct Series {
  struct Instance {
    Bytes bytes = 0;
    const Piece* newest = nullptr;  // Its output, which the next one needs.
    int groups = 0;
  };
  std::string name;
  int64_t length = 0;
  Bytes bytes = 0;
  std::map<int64_t, Instance> instances;
};

class Advisor {
 public:
  explicit Advisor(const PeakFacts& facts)
      : facts_(facts), evidence_(facts.history.evidence), peak_(facts.peak) {
    for (const Piece& piece : facts.pieces) count(piece);
    for (const Period& period : evidence_.periods) {
      for (const MarkReading& mark : period.marks) {
        trains_ |= mark.name == protocol::kOptimizerMark;
        uses_adam_ |=
            mark.name.starts_with(protocol::kOptimizerClassMark) && has_any(mark.name, {"Adam"});
      }
    }
    uses_trainer_ = std::ranges::any_of(evidence_.frames, [](const Frame& frame) {
      return frame.file.ends_with("/transformers/trainer.py");
    });
    trains_ |= std::ranges::any_of(evidence_.frames, [](const Frame& frame) {
      return frame.function == "backward" ||
             frame.function.starts_with("torch::autograd::Engine::execute");
    });
  }

  [[nodiscard]] std::vector<Remedy> all() const {
    std::vector<Remedy> remedies;
    for (const auto advise :
         {&Advisor::delete_copy, &Advisor::no_grad, &Advisor::fuse_attention, &Advisor::checkpoint,
          &Advisor::smaller_batch, &Advisor::leaner_optimizer, &Advisor::step_in_place,
          &Advisor::lower_precision, &Advisor::prefetch_less}) {
      if (auto remedy = (this->*advise)()) remedies.push_back(std::move(*remedy));
    }
    return remedies;
  }

 private:
  using Advice = std::optional<Remedy>;

  void count(const Piece& piece) {
    if (piece.role == Role::kParameters) parameters_[piece.size] += piece.bytes;
    if (piece.role == Role::kTemporaries) {
      const bool is_in_step = activity_of(evidence_, piece.stack) == Activity::kOptimizing;
      (is_in_step ? in_step_ : in_backward_) += piece.bytes;
    }
    if (piece.role != Role::kActivations) return;
    runs_model_ |= piece.module != 0 || activity_of(evidence_, piece.stack) == Activity::kForward;
    if (piece.size > 0) activations_[piece.size] += piece.bytes;
    if (piece.size > 0 && piece.module != 0) modules_.insert(piece.module);
    if (is_in_evaluation(piece)) in_evaluation_ += piece.bytes;
    if (is_in_graph(piece)) in_graph_ += piece.bytes;
    const ModuleName* name = piece.module_name;
    if (name == nullptr || name->series.empty()) return;
    Series& series =
        series_.try_emplace(name->series, Series{name->series, name->series_length}).first->second;
    series.bytes += piece.bytes;
    Series::Instance& instance = series.instances[name->instance];
    instance.bytes += piece.bytes;
    if (piece.size == 0) return;
    ++instance.groups;
    if (instance.newest == nullptr || piece.last_born > instance.newest->last_born)
      instance.newest = &piece;
  }

  [[nodiscard]] Bytes of(Role role) const { return peak_.roles.of(role); }

  // Only names tell a job's forward passes apart, so the advice that rests on this says "if".
  [[nodiscard]] bool is_in_evaluation(const Piece& piece) const {
    return std::ranges::any_of(evidence_.frames_of(piece.stack), [](const Frame* frame) {
      return frame->language == Language::kPython && is_users_code(*frame) &&
             has_any(frame->function, {"valid", "evaluat", "predict", "infer"}) &&
             !has_any(frame->function, {"train"});
    });
  }

  // Whether the pass that made the peak is followed by backward().
  [[nodiscard]] bool is_training_pass() const {
    return trains_ && (in_backward_ > 0 || in_evaluation_ <= of(Role::kActivations) / 2);
  }

  [[nodiscard]] Bytes largest_activations(Bytes count) const {
    Bytes sum = 0;
    for (const auto& [size, bytes] : activations_) {
      const Bytes taken = std::min(count, (bytes + size / 2) / size);
      sum += taken * size;
      count -= taken;
    }
    return sum;
  }

  [[nodiscard]] const Series* largest_series() const {
    const auto top =
        std::ranges::max_element(series_, {}, [](const auto& entry) { return entry.second.bytes; });
    return top != series_.end() ? &top->second : nullptr;
  }

  [[nodiscard]] bool is_in_transformers(const Piece& piece) const {
    return std::ranges::any_of(evidence_.frames_of(piece.stack), [](const Frame* frame) {
      return has_any(frame->file, {"/transformers/models/"});
    });
  }

  // The job died before a whole step showed what it needs.
  [[nodiscard]] bool is_unfinished() const { return peak_.ran_out && peak_.steps.value_or(0) == 0; }

  // Once a step has ended, the state shows how many of the parameters are trained.
  [[nodiscard]] Bytes all_gradients() const {
    if (!trains_) return 0;
    const Bytes state = peak_.steps > 0 ? of(Role::kOptimizerState) / (uses_adam_ ? 2 : 1) : 0;
    return std::max(of(Role::kGradients),
                    state > 0 ? std::min(state, of(Role::kParameters)) : of(Role::kParameters));
  }

  [[nodiscard]] Bytes all_state() const {
    return std::max(of(Role::kOptimizerState), uses_adam_ ? 2 * all_gradients() : 0);
  }

  // What the optimizer's step needs, however few the activations are. On the host it works on one
  // parameter at a time.
  [[nodiscard]] Bytes floor() const {
    const Bytes largest = parameters_.empty() ? 0 : parameters_.rbegin()->first;
    const Bytes work = peak_.device == kHost ? 2 * largest : all_gradients();
    return of(Role::kOther) + of(Role::kParameters) + all_gradients() + all_state() +
           std::max(in_step_, uses_adam_ ? work : 0);
  }

  [[nodiscard]] Bytes without(Bytes activations) const {
    return std::max(floor(), peak_.bytes - activations);
  }

  // The peak is a lower bound of the need if the job died, so the saving is what can be stated.
  [[nodiscard]] Remedy remedy(std::string_view kind, const std::string& text,
                              Bytes estimate) const {
    return {kind,
            peak_.ran_out
                ? fmt::format("{}. That saves {} or more.", text, size_text(peak_.bytes - estimate))
                : fmt::format("{}: a peak of about {}.", text, size_text(estimate)),
            estimate};
  }

  // Tensors under one holder that have just the sizes of the parameters.
  [[nodiscard]] Advice delete_copy() const {
    std::map<std::string, std::map<Bytes, Bytes>> by_holder;
    for (const Piece& piece : facts_.pieces) {
      if (piece.role == Role::kOther && !piece.holder.empty() && is_tensor(evidence_, piece))
        by_holder[piece.holder][piece.size] += piece.bytes;
    }
    for (const auto& [holder, sizes] : by_holder) {
      Bytes all = 0;
      Bytes like = 0;
      for (const auto& [size, bytes] : sizes) {
        all += bytes;
        if (parameters_.contains(size)) like += std::min(bytes, parameters_.at(size));
      }
      if (like < of(Role::kParameters) / 5 * 4 || like == 0) continue;
      const std::string variable = without_function(holder);
      const char* rest =
          peak_.device == kHost
              ? "Also pass mmap=True to torch.load, or loading still needs both at once."
              : "Or keep it on the host, as with map_location=\"cpu\".";
      return Remedy{"copy",
                    fmt::format("{0} has tensors of just the weights' sizes, so it is a second "
                                "copy: del {0} after its last use frees {1}. {2}",
                                variable, size_text(all), rest),
                    peak_.bytes - all};
    }
    return std::nullopt;
  }

  // Without a graph, a layer's input, its output and one tensor between them are what is live.
  [[nodiscard]] Advice no_grad() const {
    const Series* series = largest_series();
    const bool is_shown = in_graph_ > of(Role::kActivations) / 2;
    constexpr size_t kManyModules = 16;  // No search may have given them their names.
    const bool keeps_layers =
        (series != nullptr && series->instances.size() >= 3) || modules_.size() >= kManyModules;
    if (is_training_pass() || (!is_shown && !keeps_layers)) return std::nullopt;
    return remedy(
        "no_grad",
        fmt::format("{}{}. {} the model under torch.no_grad()",
                    is_shown ? "An autograd graph keeps the activations"
                             : "The activations of many layers are kept",
                    trains_ ? "" : ", but backward() was not seen",
                    trains_ || peak_.ran_out ? "If this pass is for inference, run" : "Run"),
        without(of(Role::kActivations) - largest_activations(3)));
  }

  // The scores are the blocks of the size that softmax makes, where a module is named for
  // attention. On a GPU, with no native frames, they are the ones that dwarf the module's others.
  [[nodiscard]] Advice fuse_attention() const {
    std::map<Bytes, const Piece*> sizes;
    const Piece* scores = nullptr;
    for (const Piece& piece : facts_.pieces) {
      const ModuleName* name = piece.module_name;
      if (piece.role != Role::kActivations || name == nullptr || piece.size == 0 ||
          !has_any(name->pattern + name->type, {"ttention", "attn"}))
        continue;
      sizes[piece.size] = &piece;
      if (is_under(evidence_, piece.stack, {"softmax"}) &&
          (scores == nullptr || piece.size > scores->size))
        scores = &piece;
    }
    if (scores == nullptr && peak_.device != kHost && sizes.size() > 1 &&
        sizes.rbegin()->first >= 5 * std::next(sizes.rbegin())->first)
      scores = sizes.rbegin()->second;
    if (scores == nullptr) return std::nullopt;
    Bytes bytes = 0;
    for (const Piece& piece : facts_.pieces) {
      const bool is_there = piece.role == Role::kActivations && piece.module_name != nullptr &&
                            piece.module_name->pattern.starts_with(scores->module_name->pattern);
      if (piece.size == scores->size && (is_there || piece.role == Role::kTemporaries))
        bytes += piece.bytes;
    }
    return remedy("attention",
                  fmt::format("{} makes its scores in full. {}", scores->module_name->pattern,
                              is_in_transformers(*scores)
                                  ? "Load the model with attn_implementation=\"sdpa\", for "
                                    "scaled_dot_product_attention"
                                  : "Use torch.nn.functional.scaled_dot_product_attention there"),
                  without(bytes));
  }

  // Each module then keeps only its output, and backward() makes the rest again, for one at a time.
  [[nodiscard]] Advice checkpoint() const {
    const Series* series = largest_series();
    if (!is_training_pass() || series == nullptr || series->instances.size() < 2)
      return std::nullopt;
    std::vector<Bytes> outputs;
    Bytes largest = 0;
    for (const auto& [address, instance] : series->instances) {
      largest = std::max(largest, instance.bytes);
      if (instance.groups > 1) outputs.push_back(instance.newest->size);
    }
    if (outputs.size() * 2 < series->instances.size()) return std::nullopt;
    std::ranges::sort(outputs);
    const Bytes kept = outputs[(outputs.size() - 1) / 2] * std::ssize(series->instances) + largest;
    const Piece* any = series->instances.begin()->second.newest;
    return remedy("checkpoint",
                  any != nullptr && is_in_transformers(*any)
                      ? fmt::format("Call gradient_checkpointing_enable() on the model, so that "
                                    "the activations of {} are computed again and not kept",
                                    series->name)
                      : fmt::format("Call each of {} through torch.utils.checkpoint, so that its "
                                    "activations are computed again and not kept",
                                    series->name),
                  without(series->bytes - kept));
  }

  [[nodiscard]] const char* batch_name() const {
    return uses_trainer_ ? "per_device_train_batch_size" : "it";
  }

  [[nodiscard]] Advice smaller_batch() const {
    const Bytes scaling = of(Role::kActivations) + in_backward_;
    if (!runs_model_ || scaling < peak_.bytes / 5) return std::nullopt;
    const char* accumulate =
        !is_training_pass() ? ""
        : uses_trainer_     ? " Multiply gradient_accumulation_steps by as much to train the same."
                            : " Accumulate gradients over several batches to train the same.";
    if (peak_.ran_out) return batch_that_fits(scaling, accumulate);
    Remedy advice =
        remedy("batch", fmt::format("Activations grow with the batch. Halve {}", batch_name()),
               without(scaling / 2));
    advice.text += accumulate;
    return advice;
  }

  // A burst can pass --limit before it is seen.
  [[nodiscard]] Bytes overshoot() const {
    if (peak_.device != kHost || peak_.capacity == 0) return 0;
    return std::max<Bytes>(0, facts_.diagnosis.ledger.without_files() - peak_.capacity);
  }

  // The job died at about the most that fits. The layers that it had not reached are taken to need
  // as much as the others, and its head, its loss and backward() twice as much as all of them.
  [[nodiscard]] Remedy batch_that_fits(Bytes scaling, const char* accumulate) const {
    constexpr Bytes kLargestDivisor = 256;
    const Bytes room = peak_.bytes - peak_.bytes / 20 - overshoot();
    const Series* series = largest_series();
    Bytes need = scaling + (facts_.fatal_refusal != nullptr ? facts_.fatal_refusal->requested : 0);
    if (series != nullptr && in_backward_ == 0)
      need += series->bytes / std::ssize(series->instances) * series->length - series->bytes;
    if (trains_ && is_unfinished()) need *= 3;
    if (floor() >= room) {
      return {"floor", fmt::format("No batch will fit: training all the parameters takes about {} "
                                   "without any activations. Train fewer of them, as LoRA does, or "
                                   "use torch.optim.Adafactor, or get more memory.",
                                   size_text(floor()))};
    }
    Bytes divisor = 2;
    while (divisor < kLargestDivisor && need / divisor > room - floor()) divisor *= 2;
    return {"batch",
            fmt::format("Activations grow with the batch. Divide {} by {}, and it should fit.{}",
                        batch_name(), divisor, accumulate)};
  }

  [[nodiscard]] Advice leaner_optimizer() const {
    if (of(Role::kOptimizerState) == 0) return std::nullopt;
    Remedy advice =
        remedy("optimizer",
               fmt::format("{} Use torch.optim.Adafactor, which keeps almost none",
                           uses_adam_ ? "Adam's state is two values for each parameter."
                                      : fmt::format("The optimizer's state is {}.",
                                                    size_text(of(Role::kOptimizerState)))),
               peak_.bytes - of(Role::kOptimizerState));
    if (is_unfinished())
      advice.text += fmt::format(" As it is, a step needs about {}.", size_text(floor()));
    return advice;
  }

  [[nodiscard]] Advice step_in_place() const {
    if (!uses_adam_) return std::nullopt;
    return remedy("fused", "The optimizer's step works on copies. Pass fused=True to it",
                  peak_.bytes - in_step_);
  }

  [[nodiscard]] Advice lower_precision() const {
    if (trains_ || of(Role::kParameters) < peak_.bytes / 3) return std::nullopt;
    return remedy("precision", "If the weights are float32, create or load them as bfloat16",
                  peak_.bytes - (of(Role::kParameters) + of(Role::kActivations)) / 2);
  }

  // Those that wait, and those that the same code is still filling.
  [[nodiscard]] Bytes in_batches() const {
    const auto waiting = std::ranges::find(facts_.pieces, BlockKind::kUnmappedFile, &Piece::kind);
    if (waiting == facts_.pieces.end()) return 0;
    Bytes bytes = unmapped_bytes(facts_.pieces);
    for (const Piece& piece : facts_.pieces) {
      if (piece.stack == waiting->stack && piece.kind != BlockKind::kUnmappedFile)
        bytes += piece.bytes;
    }
    return bytes;
  }

  [[nodiscard]] Advice prefetch_less() const {
    const Bytes waiting = in_batches();
    if (std::ranges::none_of(evidence_.processes, [](const Process& process) {
          return pytorch_framework().is_loader_worker(process);
        }))
      return std::nullopt;
    return remedy("prefetch",
                  fmt::format("{} is in batches that the loader's workers have ready. Halve "
                              "prefetch_factor or num_workers",
                              size_text(waiting)),
                  peak_.bytes - waiting / 2);
  }

  const PeakFacts& facts_;
  const Evidence& evidence_;
  const Peak& peak_;
  std::map<Bytes, Bytes> parameters_;                   // Their bytes, by their size.
  std::map<Bytes, Bytes, std::greater<>> activations_;  // The same.
  std::map<std::string, Series> series_;
  std::set<int64_t> modules_;  // Those whose large results are live.
  Bytes in_evaluation_ = 0;
  Bytes in_graph_ = 0;
  Bytes in_backward_ = 0;  // These two are the temporaries.
  Bytes in_step_ = 0;
  bool runs_model_ = false;
  bool uses_adam_ = false;
  bool uses_trainer_ = false;  // Hugging Face's, whose user sets options and writes no loop.
  bool trains_ = false;
};

}  // namespace

std::vector<Remedy> pytorch_remedies(const PeakFacts& facts) {
  const Evidence& evidence = facts.history.evidence;
  if (evidence.periods.empty()) return {};
  std::vector<Remedy> remedies = Advisor(facts).all();
  if (facts.fatal_refusal != nullptr && facts.peak.device != kHost) {
    if (auto first = remedy_outside_job(evidence, *facts.fatal_refusal))
      remedies.insert(remedies.begin(), std::move(*first));
  }
  return remedies;
}

}  // namespace memwhy
