#include <lamina/autograd/forward.h>
#include <lamina/functorch/grad_tracking_tensor.h>
#include <lamina/functorch/jvp_level.h>

namespace lamina::internal {

Tensor JvpLevel::wrap(Tensor value, Tensor tangent) {
  return TensorAccess::make<GradTrackingTensor>(*this, std::move(value), kUntracked, std::move(tangent));
}

JvpLevel::Unwrapped JvpLevel::unwrap(Tensor x) const {
  auto* wrapper = own_wrapper<GradTrackingTensor>(x);
  if (wrapper == nullptr) return {std::move(x), Tensor()};
  Tensor tangent = wrapper->take_tangent();
  return {Wrapper::peel(std::move(x)), std::move(tangent)};
}

TensorList JvpLevel::process(Primitive primitive, std::span<Tensor> operands) {
  TensorList tangents;
  for (Tensor& operand : operands) {
    auto [value, tangent] = unwrap(std::move(operand));
    operand = std::move(value);
    tangents.push_back(std::move(tangent));
  }
  Duals duals = apply_forward(primitive, operands, tangents);
  for (size_t i = 0; i < duals.values.size(); ++i) {
    duals.values[i] = wrap(std::move(duals.values[i]), std::move(duals.tangents[i]));
  }
  return std::move(duals.values);
}

}  // namespace lamina::internal
