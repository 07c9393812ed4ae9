#include <lamina/autograd/forward.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/levels/grad_tracking_tensor.h>
#include <lamina/functorch/levels/jvp_level.h>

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
  Duals duals = primitive.has_body() ? forward_through_body(primitive, operands, tangents)
                                     : apply_forward(primitive, operands, tangents);
  for (size_t i = 0; i < duals.values.size(); ++i) {
    duals.values[i] = wrap(std::move(duals.values[i]), std::move(duals.tangents[i]));
  }
  return std::move(duals.values);
}

Pushed push_through(absl::FunctionRef<Tensors(Tensors)> f, Tensors operands, const Tensors& tangents) {
  const Running<JvpLevel> level("jvp");
  for (size_t i = 0; i < operands.size(); ++i) {
    if (tangents[i].defined()) operands[i] = level->wrap(std::move(operands[i]), tangents[i]);
  }
  Pushed pushed;
  for (Tensor& result : f(std::move(operands))) {
    auto [value, tangent] = result.defined() ? level->unwrap(std::move(result)) : JvpLevel::Unwrapped();
    pushed.values.push_back(std::move(value));
    pushed.tangents.push_back(std::move(tangent));
  }
  return pushed;
}

}  // namespace lamina::internal
