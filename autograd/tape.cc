#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/rules/strong_zeros.h>
#include <lamina/autograd/tape.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/zero_policy.h>
#include <lamina/tensor/dispatch/anomaly.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <ranges>
#include <set>

namespace lamina::internal {

namespace {

Saved conjugated(Saved saved) {
  const auto mirror = [](Tensor& x) {
    if (x.defined()) x = conj(x);
  };
  for (Saved::Operand& operand : saved.operands) mirror(operand.value);
  for (Tensor& result : saved.results) mirror(result);
  return saved;
}

}  // namespace

class Tape::Node : public Counted {
 public:
  /// Saves what the gradients will read of the operands, and says whether they read the results too.
  bool save_operands(std::span<const Tensor> operands, std::span<const Slot> slots) {
    Reads reads;
    for (size_t i = 0; i < operands.size(); ++i) {
      if (slots[i] != kUntracked) reads = reads | reads_of(static_cast<int>(i));
    }
    for (size_t i = 0; i < operands.size(); ++i, reads.operands >>= 1) {
      const Tensor& x = operands[i];
      saved_.operands.push_back({slots[i], x.shape(), x.dtype(), (reads.operands & 1) != 0 ? x : Tensor()});
    }
    return reads.results;
  }

  void save_results(std::span<const Tensor> results, bool with_values, Slot first_slot) {
    for (const Tensor& result : results) saved_.results.push_back(with_values ? result : Tensor());
    first_slot_ = first_slot;
  }

  Slot first_slot() const { return first_slot_; }
  const Saved& saved() const { return saved_; }

  void set_usage(Usage usage) { usage_ = usage; }

  void backward(std::span<Gradient> gradients) const {
    TensorList cotangents;
    for (Gradient& gradient : gradients.subspan(first_slot_, saved_.results.size()))
      cotangents.push_back(gradient.take());
    if (std::ranges::none_of(cotangents, &Tensor::defined)) return;
    const ScopedValue blamed(differentiated_operation, operation_);
    // Outer tapes record the rule's work under the same policy.
    const ZeroPolicy policy(zeros_are_strong_ || Interpreter::zeros_are_strong());
    if (usage_ != Usage::kIgnored) return backward_with_usage(cotangents, gradients);
    BackwardStep step(saved_, cotangents, gradients, zeros());
    run(step);
  }

 private:
  static Zeros zeros() { return {Interpreter::zeros_are_strong()}; }

  void backward_with_usage(std::span<Tensor> cotangents, std::span<Gradient> gradients) const {
    TensorList usages;
    for (size_t i = 0; i < cotangents.size(); ++i) {
      const Tensor usage = gradients[first_slot_ + i].usage();
      const bool is_whole = cotangents[i].defined() && !usage.defined();
      usages.push_back(is_whole ? everywhere(1, cotangents[i].shape(), cotangents[i].dtype()) : usage);
    }
    if (usage_ == Usage::kRead) {
      for (Tensor& usage : usages) {
        if (usage.defined()) usage = ne(usage, 0);
      }
      BackwardStep step(saved_, cotangents, gradients, zeros(), usages);
      return run(step);
    }
    // The rule carries the usage back just as it does the cotangent.
    std::vector<Gradient> terms = gradients_apart(cotangents);
    std::vector<Gradient> used = gradients_apart(usages);
    for (size_t i = 0; i < terms.size(); ++i) {
      const Slot slot = saved_.operands[i].slot;
      if (slot != kUntracked) gradients[slot].add_part(terms[i].take(), used[i].take());
    }
  }

  /// What the rule gives for each operand, by itself.
  std::vector<Gradient> gradients_apart(std::span<Tensor> cotangents) const {
    Saved renumbered = saved_;
    for (Slot i = 0; i < std::ssize(renumbered.operands); ++i) {
      if (renumbered.operands[i].slot != kUntracked) renumbered.operands[i].slot = i;
    }
    std::vector<Gradient> gradients(saved_.operands.size());
    BackwardStep step(renumbered, cotangents, gradients, zeros());
    run(step);
    return gradients;
  }

  virtual Reads reads_of(int operand) const = 0;
  virtual void run(BackwardStep& step) const = 0;

  Saved saved_;
  Slot first_slot_ = kUntracked;
  const char* operation_ = operation_to_blame();
  bool zeros_are_strong_ = Interpreter::zeros_are_strong();
  Usage usage_ = Usage::kIgnored;
};

template <class P>
class Tape::NodeOf final : public Node {
 public:
  explicit NodeOf(P primitive) : primitive_(std::move(primitive)) {}

 private:
  Reads reads_of(int operand) const override { return vjp_reads(primitive_, operand); }

  void run(BackwardStep& step) const override {
    if (!kIsHolomorphic<P> || !is_complex(step.dtype(0))) return run_rule(step);
    const Saved mirrored = conjugated(step.saved());
    BackwardStep at_conjugates = step.with_saved(mirrored);
    run_rule(at_conjugates);
  }

  void run_rule(BackwardStep& step) const {
    if (kMixesMatrices<P> && step.zeros.are_strong) {
      return muted_matrix_vjp([&](BackwardStep& inner) { vjp_rule(primitive_, inner); }, step);
    }
    vjp_rule(primitive_, step);
  }

  P primitive_;
};

class Tape::GivenNode final : public Node {
 public:
  explicit GivenNode(BackwardRule rule) : rule_(std::move(rule)) {}

 private:
  Reads reads_of(int /*operand*/) const override { return kReadsNothing; }
  void run(BackwardStep& step) const override { rule_(step); }

  BackwardRule rule_;
};

Tape::Tape() { nodes_.reserve(32); }
Tape::Tape(Tape&& other) noexcept = default;
Tape::~Tape() = default;

std::optional<Tape::View> Tape::as_large_view(Primitive primitive, std::span<const Tensor> operands,
                                              std::span<const Slot> slots) {
  constexpr int64_t kFewestElements = 1024;
  const auto* reshape = primitive.get_if<Reshape>();
  const auto* permute = primitive.get_if<Permute>();
  if ((reshape == nullptr && permute == nullptr) || slots[0] == kUntracked || operands[0].numel() < kFewestElements)
    return std::nullopt;
  if (reshape != nullptr) return View{slots[0], /*is_permutation=*/false, reshape->shape};
  return View{slots[0], /*is_permutation=*/true, {permute->dims.begin(), permute->dims.end()}};
}

Tape::Recorded Tape::apply(Primitive primitive, std::span<Tensor> operands, std::span<const Slot> slots) {
  std::optional<View> view = as_large_view(primitive, operands, slots);
  if (const auto known = view ? views_.find(*view) : views_.end(); known != views_.end()) {
    return {dispatch(primitive, operands), known->second};
  }
  Ref<Node> node;
  Usage usage = Usage::kIgnored;
  if (std::ranges::any_of(slots, [](Slot slot) { return slot != kUntracked; })) {
    primitive.visit([&]<class P>(const P& p) {
      if constexpr (Differentiable<P>) node = Ref<Node>::make<NodeOf<P>>(p);
      if constexpr (kAsksForUsage<P>) usage = Usage::kRead;
      if constexpr (kPassesUsageOn<P>) {
        const auto is_watched = [&](Slot slot) { return std::ranges::binary_search(watched_, slot); };
        if (std::ranges::any_of(slots, is_watched)) usage = Usage::kPassedOn;
      }
    });
  }
  // Operands are saved first, so that a kernel cannot reuse memory that the backward pass will read.
  const bool reads_results = node && node->save_operands(operands, slots);
  Recorded recorded{dispatch(primitive, operands), kUntracked};
  if (node && std::ranges::any_of(recorded.results, is_inexact, &Tensor::dtype)) {
    recorded.first_slot = push(std::move(node), recorded.results, reads_results, usage);
    if (view) views_.emplace(std::move(*view), recorded.first_slot);
  }
  return recorded;
}

Slot Tape::add(std::span<const Tensor> operands, std::span<const Slot> slots, std::span<const Tensor> results,
               BackwardRule rule, bool asks_for_usage) {
  Ref<Node> node = Ref<Node>::make<GivenNode>(std::move(rule));
  node->save_operands(operands, slots);
  return push(std::move(node), results, /*with_values=*/false, asks_for_usage ? Usage::kRead : Usage::kIgnored);
}

Slot Tape::push(Ref<Node> node, std::span<const Tensor> results, bool with_values, Usage usage) {
  const Slot first = std::exchange(slot_count_, slot_count_ + std::ssize(results));
  node->save_results(results, with_values, first);
  node->set_usage(usage);
  if (usage != Usage::kIgnored) {
    for (Slot slot = first; slot < slot_count_; ++slot) watched_.push_back(slot);
  }
  nodes_.push_back(std::move(node));
  return first;
}

void Tape::end_section(size_t first, SectionRunner run) {
  if (first < nodes_.size()) sections_.push_back({first, nodes_.size(), std::move(run)});
}

template <class Walk>
void Tape::by_sections(const Walk& walk_down_to) const {
  for (const Section& section : sections_ | std::views::reverse) {
    walk_down_to(section.end);
    section.run([&] { walk_down_to(section.first); });
  }
  walk_down_to(0);
}

void Tape::backward(std::span<Gradient> gradients) const& {
  size_t left = nodes_.size();
  by_sections([&](size_t first) {
    while (left > first) nodes_[--left]->backward(gradients);
  });
}

void Tape::backward_from(Slot seeded, std::span<Gradient> gradients) const {
  std::set<size_t, std::greater<>> due;
  const auto reach = [&](Slot slot) {
    const auto after =
        std::ranges::upper_bound(nodes_, slot, {}, [](const Ref<Node>& node) { return node->first_slot(); });
    // Inputs come before all results.
    if (after != nodes_.begin()) due.insert(after - nodes_.begin() - 1);
  };
  reach(seeded);
  by_sections([&](size_t first) {
    while (!due.empty() && *due.begin() >= first) {
      const Node& node = *nodes_[due.extract(due.begin()).value()];
      node.backward(gradients);
      for (Gradient& used : gradients.subspan(node.first_slot(), node.saved().results.size())) used = Gradient();
      for (const Saved::Operand& operand : node.saved().operands) reach(operand.slot);
    }
  });
}

void Tape::backward(std::span<Gradient> gradients) && {
  by_sections([&](size_t first) {
    for (; nodes_.size() > first; nodes_.pop_back()) nodes_.back()->backward(gradients);
  });
}

}  // namespace lamina::internal
