#pragma once

#include <lamina/autograd/backward_step.h>
#include <lamina/tensor/core/tensor.h>

#include <absl/functional/function_ref.h>
#include <compare>
#include <functional>
#include <map>
#include <optional>
#include <span>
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

  /// Records an operation that has been applied already, by its own `rule`, and gives its first result's slot.
  using BackwardRule = std::function<void(BackwardStep&)>;
  Slot add(std::span<const Tensor> operands, std::span<const Slot> slots, std::span<const Tensor> results,
           BackwardRule rule, bool asks_for_usage);

  /// Makes a section of the nodes from number `first`, an earlier `size()`, to the last. The backward pass hands its
  /// work on that section to `run`, which must do it.
  using SectionRunner = std::function<void(absl::FunctionRef<void()>)>;
  void end_section(size_t first, SectionRunner run);
  size_t size() const { return nodes_.size(); }

  /// One empty gradient for each slot, for the caller to seed.
  std::vector<Gradient> new_gradients() const { return std::vector<Gradient>(slot_count_); }

  /// Carries `gradients` back to the inputs. On an rvalue this frees what was saved as it goes.
  void backward(std::span<Gradient> gradients) const&;
  void backward(std::span<Gradient> gradients) &&;

  /// The same where only `seeded` has a gradient. It visits only the nodes that `seeded` depends on, and leaves every
  /// gradient empty but the inputs'.
  void backward_from(Slot seeded, std::span<Gradient> gradients) const;

 private:
  class Node;
  template <class P>
  class NodeOf;
  class GivenNode;

  /// What a node does with the knowledge of which elements of its results are used. See `BackwardStep::usages`.
  enum class Usage : uint8_t { kIgnored, kRead, kPassedOn };

  struct Section {
    size_t first;
    size_t end;
    SectionRunner run;
  };

  Slot push(Ref<Node> node, std::span<const Tensor> results, bool with_values, Usage usage);

  /// Calls `walk_down_to` with ever lower numbers of nodes, the last of which is 0.
  template <class Walk>
  void by_sections(const Walk& walk_down_to) const;

  /// A reshape or permutation of a slot.
  struct View {
    Slot slot;
    bool is_permutation;
    std::vector<int64_t> shape_or_dims;

    auto operator<=>(const View&) const = default;
  };
  static std::optional<View> as_large_view(Primitive primitive, std::span<const Tensor> operands,
                                           std::span<const Slot> slots);

  std::vector<Ref<Node>> nodes_;
  std::vector<Section> sections_;
  // Equal views share a slot, so that lookups through them in a loop can wait there to be put together.
  std::map<View, Slot> views_;
  Slot slot_count_ = 0;
  std::vector<Slot> watched_;  // In order, the slots of which the backward pass must know what is used.
};

}  // namespace lamina::internal
