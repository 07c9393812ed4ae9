#include <lamina/functorch/bodies/tangent_lists.h>
#include <lamina/tensor/ops/factories.h>

#include <utility>

namespace lamina::internal {

Tensors interleaved(Tensors values, Tensors tangents) {
  Tensors list;
  for (size_t i = 0; i < values.size(); ++i) {
    list.push_back(std::move(values[i]));
    if (tangents[i].defined()) list.push_back(std::move(tangents[i]));
  }
  return list;
}

Pushed separated(Tensors list, const Flags& has) {
  Pushed parts;
  for (auto next = list.begin(); const bool has_tangent : has) {
    parts.values.push_back(std::move(*next++));
    parts.tangents.push_back(has_tangent ? std::move(*next++) : Tensor());
  }
  return parts;
}

Tensor zeros_if_undefined(Tensor x, const TensorType& type) {
  return x.defined() ? std::move(x) : everywhere(0, type.shape, type.dtype);
}

Tensors with_zeros(Tensors derivatives, const Tensors& values, const Flags& needed) {
  for (size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) derivatives[i] = zeros_if_undefined(std::move(derivatives[i]), type_of(values[i]));
  }
  return derivatives;
}

}  // namespace lamina::internal
