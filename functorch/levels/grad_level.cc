#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/levels/grad_level.h>
#include <lamina/functorch/levels/grad_tracking_tensor.h>

namespace lamina::internal {

Tensor GradLevel::wrap(Tensor value, Slot slot) {
  return TensorAccess::make<GradTrackingTensor>(*this, std::move(value), slot, Tensor());
}

GradLevel::Unwrapped GradLevel::unwrap(Tensor x) const {
  const auto* wrapper = own_wrapper<GradTrackingTensor>(x);
  if (wrapper == nullptr) return {std::move(x), kUntracked};
  const Slot slot = wrapper->slot();
  return {Wrapper::peel(std::move(x)), slot};
}

TensorList GradLevel::process(Primitive primitive, std::span<Tensor> operands) {
  SmallVector<Slot, 4> slots;
  for (Tensor& operand : operands) {
    auto [value, slot] = unwrap(std::move(operand));
    operand = std::move(value);
    slots.push_back(slot);
  }
  auto [results, slot] =
      primitive.has_body() ? record_body(tape_, primitive, operands, slots) : tape_.apply(primitive, operands, slots);
  for (Tensor& result : results) {
    const bool tracked = is_inexact(result.dtype());
    result = wrap(std::move(result), tracked ? slot : kUntracked);
    if (slot != kUntracked) ++slot;
  }
  return std::move(results);
}

}  // namespace lamina::internal
