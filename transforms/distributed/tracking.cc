#include <lamina/functorch/levels/grad_tracking_tensor.h>
#include <lamina/transforms/distributed/tracking.h>

#include <lamina/tensor/graph/stage.h>
#include <algorithm>

namespace lamina::internal {
namespace {

SmallVector<const Wrapper*, 4> live_wrappers(const Tensor& x) {
  SmallVector<const Wrapper*, 4> wrappers;
  for (const Wrapper* wrapper = wrapper_of(x); wrapper != nullptr && wrapper->reveal();
       wrapper = wrapper_of(wrapper->value())) {
    if (wrapper->interpreter().is_alive()) wrappers.push_back(wrapper);
  }
  return wrappers;
}

bool is_traced(const Wrapper& wrapper) { return !wrapper.interpreter().kind() && !wrapper.is_transparent(); }

}  // namespace

std::set<int> differentiating_levels(std::span<const Tensor> tensors) {
  std::set<int> levels;
  for (const Tensor& x : tensors) {
    for (const Wrapper* wrapper : live_wrappers(x)) {
      if (is_tracked(*wrapper)) levels.insert(wrapper->interpreter().level());
    }
  }
  return levels;
}

bool may_have_derivative(const Tensor& x) {
  const auto follows = [](const Wrapper* wrapper) { return is_traced(*wrapper) || is_tracked(*wrapper); };
  const bool may_later = may_be_transformed_later() && depends_on_staged_arguments(x);
  return is_inexact(x.dtype()) && (may_later || std::ranges::any_of(live_wrappers(x), follows));
}

}  // namespace lamina::internal
