// Outside `jit`, a branch or loop under `vmap` runs on just the examples that need it. A recorded equation that has
// branched by example holds only for the whole batch, so the linear solvers, which replay it, keep the batch whole.

#pragma once

#include <lamina/tensor/ops/elementwise.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/tree/tree.h>

namespace lamina::internal {

/// Whether a branch on `predicate` would leave examples out.
bool splits_batch(const Tensor& predicate);

/// `predicate`, or if it would split the batch, whether it holds for any example.
Tensor for_whole_batch(const Tensor& predicate);

/// A loop in which an example that has finished is still computed, and keeps its state.
template <class GoesOn, class Step, class State>
void loop_on_whole_batch(const char* call, const GoesOn& goes_on, const Step& step, State& state, int64_t limit) {
  auto any_goes_on = [&](const State& at) { return for_whole_batch(goes_on(at)); };
  auto next = [&](const State& at) -> State {
    const Tensor is_active = goes_on(at);
    if (!splits_batch(is_active)) return step(at);
    return tree_map([&](const Tensor& after, const Tensor& before) { return where(is_active, after, before); },
                    step(at), at);
  };
  loop_as(call, any_goes_on, next, state, {.max_iterations = limit, .stop_at_limit = true});
}

}  // namespace lamina::internal
