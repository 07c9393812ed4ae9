#include <lamina/autograd/rules/rules.h>
#include <lamina/autograd/tape.h>
#include <lamina/autograd/zero_policy.h>
#include <lamina/tensor/core/anomaly.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>

namespace lamina::internal {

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

  void backward(std::span<Gradient> gradients) const {
    TensorList cotangents;
    for (Gradient& gradient : gradients.subspan(first_slot_, saved_.results.size()))
      cotangents.push_back(gradient.take());
    if (std::ranges::none_of(cotangents, &Tensor::defined)) return;
    BackwardStep step(saved_, cotangents, gradients);
    const ScopedValue blamed(differentiated_operation, operation_);
    const ScopedValue policy(zeros_are_strong, zeros_are_strong_ || zeros_are_strong);
    run(step);
  }

 private:
  virtual Reads reads_of(int operand) const = 0;
  virtual void run(BackwardStep& step) const = 0;

  Saved saved_;
  Slot first_slot_ = kUntracked;
  const char* operation_ = differentiated_operation != nullptr ? differentiated_operation : Call::current();
  bool zeros_are_strong_ = zeros_are_strong;
};

template <class P>
class Tape::NodeOf final : public Node {
 public:
  explicit NodeOf(P primitive) : primitive_(std::move(primitive)) {}

 private:
  Reads reads_of(int operand) const override { return vjp_reads(primitive_, operand); }
  void run(BackwardStep& step) const override { vjp_rule(primitive_, step); }

  P primitive_;
};

Tape::Tape() { nodes_.reserve(32); }
Tape::Tape(Tape&& other) noexcept = default;
Tape::~Tape() = default;

Tape::Recorded Tape::apply(Primitive primitive, std::span<Tensor> operands, std::span<const Slot> slots) {
  Ref<Node> node;
  if (std::ranges::any_of(slots, [](Slot slot) { return slot != kUntracked; })) {
    primitive.visit([&]<class P>(const P& p) {
      if constexpr (Differentiable<P>) node = Ref<Node>::make<NodeOf<P>>(p);
    });
  }
  // Operands are saved first, so that a kernel cannot reuse memory that the backward pass will read.
  const bool reads_results = node && node->save_operands(operands, slots);
  Recorded recorded{dispatch(primitive, operands), kUntracked};
  if (node && std::ranges::any_of(recorded.results, is_floating_point, &Tensor::dtype)) {
    recorded.first_slot = std::exchange(slot_count_, slot_count_ + std::ssize(recorded.results));
    node->save_results(recorded.results, reads_results, recorded.first_slot);
    nodes_.push_back(std::move(node));
  }
  return recorded;
}

void Tape::backward(std::span<Gradient> gradients) const& {
  for (size_t i = nodes_.size(); i-- > 0;) nodes_[i]->backward(gradients);
}

void Tape::backward(std::span<Gradient> gradients) && {
  for (; !nodes_.empty(); nodes_.pop_back()) nodes_.back()->backward(gradients);
}

}  // namespace lamina::internal
