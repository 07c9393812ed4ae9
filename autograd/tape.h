#pragma once

#include <lamina/autograd/backward_step.h>
#include <lamina/tensor/core/tensor.h>

#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

namespace lamina::internal {

/// The primitives applied to tracked tensors at one level, in order. It holds values one wrapper down, so it outlives
/// its level, and outer levels see the work of its backward pass. Being a flat list, it needs no recursion.
class Tape {
 public:
  /// The results of a primitive, which have consecutive slots from `first_slot` unless that is `kUntracked`.
  struct Recorded {
    TensorList results;
    Slot first_slot;
  };

  Tape();
  Tape(Tape&& other) noexcept;
  ~Tape();

  /// A slot for an input.
  Slot add_input() { return slot_count_++; }

  /// Applies `primitive` to `operands`, which it may move from, and keeps what their gradients will need.
  Recorded apply(Primitive primitive, std::span<Tensor> operands, std::span<const Slot> slots);

  /// One empty gradient for each slot, for the caller to seed.
  std::vector<Gradient> new_gradients() const { return std::vector<Gradient>(slot_count_); }

  /// Carries `gradients` back to the inputs. On an rvalue this frees what was saved as it goes.
  void backward(std::span<Gradient> gradients) const&;
  void backward(std::span<Gradient> gradients) &&;

  /// The same where only `seeded` has a gradient, in time that goes by what it depends on. Once the inputs' gradients
  /// are taken, all can be used again.
  void backward_from(Slot seeded, std::span<Gradient> gradients) const;

 private:
  class Node;
  template <class P>
  class NodeOf;

  /// A reshape or permutation of a slot.
  using View = std::tuple<Slot, bool, std::vector<int64_t>>;
  static std::optional<View> as_large_view(Primitive primitive, std::span<const Tensor> operands,
                                           std::span<const Slot> slots);

  std::vector<Ref<Node>> nodes_;
  // Equal views share a slot, so that lookups through them in a loop can wait there to be put together.
  std::map<View, Slot> views_;
  Slot slot_count_ = 0;
  std::vector<Slot> watched_;  // In order, the slots of which the backward pass must know what is used.
};

}  // namespace lamina::internal
