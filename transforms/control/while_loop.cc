#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/control/predicate.h>
#include <lamina/transforms/control/repeated_steps.h>
#include <lamina/transforms/control/staged_body.h>
#include <lamina/transforms/tree/outline.h>

#include <absl/functional/function_ref.h>
#include <functional>
#include <optional>
#include <span>
#include <utility>

namespace lamina::internal {
namespace {

/// A user's loop. Its functions read and replace the tree that `state` gives.
struct UserLoop {
  /// Takes a step from `before`, which the tree holds, and gives the next state and then whether to go on from there.
  Tensors advance(const Tensors& before) const {
    step();
    Tensors after = usable_leaves(name, state().leaves, "the next state");
    {
      const Call call(name);
      check_same_types(state().leaves, "the next state", before, "the one before");
    }
    after.push_back(keep_going());
    return after;
  }

  /// The same on stand-ins, none of which stays in the tree.
  Tensors advance_traced(const Tensors& before) const {
    state().leaves.assign(before);
    Tensors after = advance(before);
    after.back() = checked_predicate(name, after.back());
    state().leaves.clear();
    return after;
  }

  void check_plain_fields(const Outline& first) const {
    const Call call(name);
    first.check_same("the state", Outline(state()), "the next state");
  }

  void check_finished(const Tensor& goes_on) const {
    if (options.stop_at_limit) return;
    const Call call(name);
    check(logical_not(goes_on), "not finished after the limit of " + std::to_string(options.max_iterations) +
                                    " iterations. Look for NaN, or raise max_iterations.");
  }

  const char* name;
  LoopOptions options;
  absl::FunctionRef<WholeTree()> state;
  absl::FunctionRef<Tensor()> keep_going;
  absl::FunctionRef<void()> step;
};

/// Makes the loop one node, whose carries are whether to take a step, the count of steps, the state, and the predicate.
void stage_while(const UserLoop& loop, const Tensors& state, const Tensor& predicate) {
  const BodyStager stager(loop.name);
  const Outline first(loop.state());
  const auto is_due = [&](const Tensor& wanted, const Tensor& count) {
    return logical_and(wanted, count < loop.options.max_iterations);
  };
  const auto step = [&](const Tensors& carries) {
    const Tensors after = loop.advance_traced(sublist(carries, 2, state.size()));
    if (!stager.is_for_shapes()) loop.check_plain_fields(first);
    const Tensor count = carries[1] + 1;
    return concatenated(Tensors{is_due(after.back(), count), count}, after);
  };
  const Tensor none = zeros({}, kInt64);
  Tensors operands = concatenated(concatenated(Tensors{is_due(predicate, none), none}, state), {predicate});
  const ResultTypes types = types_of(operands);
  Staged body = stager.stage_once(types, step);
  stager.check_repeats(body, types, step);
  const auto carries = static_cast<int>(operands.size());
  operands = concatenated(concatenated(std::move(operands), draw_keys(loop.name, body)), body.captures);
  carry_keys(body, carries);
  const Call call(loop.name);
  const Tensors results =
      apply_loop(While{stager.finish(std::move(body.graph)), carries + body.draws}, std::move(operands));
  loop.state().leaves.assign(sublist(results, 2, state.size()));
  loop.check_finished(results[carries - 1]);
}

/// One step for the `active` examples. Under `compile`, each step that repeats is one node, and all share a plan.
Tensors take_step(const UserLoop& loop, RepeatedSteps& steps, const Predicate& active, const Tensors& before) {
  // The plan works on idle examples too, so it does not pay once few are active.
  constexpr double kLeastShare = 0.125;
  if (!steps.are_worth_tracing() || active.share() < kLeastShare) {
    return active.run_where(true, [&] { return loop.advance(before); });
  }
  bool is_computed = false;
  Tensors after = active.run_where(true, [&] {
    Tensors results;
    const auto verdict = steps.trace(
        types_of(before), [&] { return before; }, std::bind_front(&UserLoop::advance_traced, &loop), results);
    is_computed = verdict == RepeatedSteps::Verdict::kComputed;
    return results;
  });
  if (!is_computed) {
    const auto& [body, captures] = steps.last();
    const Call call(loop.name);
    const Tensor is_due = active.can_be(false) ? active.value() : ones({}, kBool);
    after = apply_to_all(Cond{body, zeros_for(*body)}, concatenated(concatenated(Tensors{is_due}, before), captures));
  }
  loop.state().leaves.assign(std::span(after).first(before.size()));
  return after;
}

}  // namespace

void run_while(const char* name, const LoopOptions& options, absl::FunctionRef<WholeTree()> state,
               absl::FunctionRef<Tensor()> keep_going, absl::FunctionRef<void()> step) {
  const NestedCall nested(name);
  if (options.max_iterations < 0) {
    const Call call(name);
    fail("max_iterations cannot be negative, but is ", options.max_iterations, ".");
  }
  const UserLoop loop{name, options, state, keep_going, step};
  const RandomBranch stream;
  RepeatedSteps steps(name);
  Tensors before = usable_leaves(name, state().leaves, "the state");
  const Outline first(state());
  Tensor pred = keep_going();
  for (int64_t iteration = 0;; ++iteration) {
    // Under `eval_shape`, a loop whose predicate is known may change what a staged one cannot.
    const bool must_be_staged = is_staging() && Stager::current()->device() != kMeta;
    const std::optional<Predicate> active = must_be_staged ? std::nullopt : known_predicate(name, pred);
    if (!active) return stage_while(loop, before, checked_predicate(name, pred));
    // Examples that could part must agree from the start, so that an error does not depend on their values.
    if (active->is_mapped()) loop.check_plain_fields(first);
    if (!active->can_be(true)) return;
    if (iteration == options.max_iterations) return loop.check_finished(active->value());
    Tensors after = take_step(loop, steps, *active, before);
    pred = std::move(after.back());
    after.pop_back();
    if (active->can_be(false)) {
      loop.check_plain_fields(first);
      const WholeTree merged = state();
      for (size_t leaf = 0; leaf < after.size(); ++leaf)
        merged.leaves[leaf] = after[leaf] = active->choose(after[leaf], before[leaf]);
      pred = active->choose(pred, active->value());
    }
    before = std::move(after);
  }
}

}  // namespace lamina::internal
