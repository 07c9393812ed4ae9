#include <lamina/autograd/forward.h>
#include <lamina/autograd/tape.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/graph/flags.h>

#include <algorithm>
#include <span>
#include <utility>

namespace lamina::internal {

SeriesList jet_through_body(Primitive primitive, const SeriesList& operands, int order) {
  return primitive.visit([&]<class P>(const P& p) -> SeriesList {
    if constexpr (kHasBody<P>) return jet_rule(p, operands, order);
    return {};
  });
}

Duals forward_through_body(Primitive primitive, std::span<Tensor> operands, std::span<Tensor> tangents) {
  if (std::ranges::none_of(tangents, &Tensor::defined)) return apply_forward(primitive, operands, tangents);
  Pushed pushed;
  primitive.visit([&]<class P>(const P& p) {
    if constexpr (kHasBody<P>) pushed = forward_rule(p, moved_from(operands), moved_from(tangents));
  });
  return {to_list(std::move(pushed.values)), to_list(std::move(pushed.tangents))};
}

Tape::Recorded record_body(Tape& tape, Primitive primitive, std::span<Tensor> operands, std::span<const Slot> slots) {
  const Flags wanted = flags_of(slots, [](Slot slot) { return slot != kUntracked; });
  if (count_of(wanted) == 0) return tape.apply(primitive, operands, slots);
  Reversed reversed;
  primitive.visit([&]<class P>(const P& p) {
    if constexpr (kHasBody<P>) reversed = reverse_rule(p, Tensors(operands.begin(), operands.end()), wanted);
  });
  const auto* composite = primitive.get_if<Composite>();
  const bool asks_for_usage = composite != nullptr && composite->function->kind == CompositeFunction::Kind::kInlined;
  const Slot first = tape.add(operands, slots, reversed.results, std::move(reversed.backward), asks_for_usage);
  return {to_list(std::move(reversed.results)), first};
}

Tensors take_cotangents(BackwardStep& step, size_t count) {
  Tensors cotangents(count);
  for (int i = 0; i < std::ssize(cotangents); ++i) cotangents[i] = std::move(step.cotangent(i));
  return cotangents;
}

void add_gradients(BackwardStep& step, Tensors gradients, int first) {
  for (int i = 0; i < std::ssize(gradients); ++i) {
    if (step.wants(first + i)) step.gradient(first + i).add(std::move(gradients[i]));
  }
}

}  // namespace lamina::internal
