#include <lamina/functorch/vmap_level.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/call/nesting.h>
#include <lamina/transforms/control/control_flow.h>
#include <lamina/transforms/control/predicate.h>
#include <lamina/transforms/tree/leaf_checks.h>

namespace lamina::internal {
namespace {

Tensors usable_leaves(const char* call, const FlatTree& tree, const char* role) {
  const Call scope(call);
  return tree.usable_leaves(role);
}

std::vector<Shape> shapes_of(const FlatTree& tree) {
  std::vector<Shape> shapes(tree.size());
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    if (tree[leaf].defined()) shapes[leaf] = tree[leaf].shape();
  }
  return shapes;
}

bool has_batched_leaf(const FlatTree& tree) {
  return std::ranges::any_of(tree.leaves(), [](const Tensor& x) { return x.defined() && differs_by_example(x); });
}

}  // namespace

bool run_cond(const Tensor& pred, absl::FunctionRef<WholeTree(bool)> branch) {
  const NestedCall nested("cond");
  const Predicate predicate("cond", pred);
  const RandomBranch stream;
  if (!predicate.can_be(true) || !predicate.can_be(false)) {
    const bool taken = !predicate.can_be(false);
    stream.take(static_cast<uint64_t>(taken));
    const WholeTree result = branch(taken);
    if (predicate.is_mapped()) {
      const Call call("cond");
      Outline(result).check_comparable("the result");
    }
    return taken;
  }

  constexpr std::array kNames = {"the result of on_false", "the result of on_true"};
  std::array<WholeTree, 2> results;
  std::array<Tensors, 2> leaves;
  for (const bool taken : {true, false}) {
    stream.take(static_cast<uint64_t>(taken));
    leaves[taken] = predicate.run_where(taken, [&] {
      results[taken] = branch(taken);
      return usable_leaves("cond", results[taken].leaves, kNames[taken]);
    });
  }
  const Call call("cond");
  const FlatTree& result = results[1].leaves;
  Outline(results[1]).check_same(kNames[1], Outline(results[0]), kNames[0]);
  check_same_types(result, kNames[1], leaves[0], kNames[0]);
  for (size_t leaf = 0; leaf < result.size(); ++leaf) result[leaf] = predicate.choose(leaves[1][leaf], leaves[0][leaf]);
  return true;
}

void run_while(const char* name, const LoopOptions& options, absl::FunctionRef<WholeTree()> state,
               absl::FunctionRef<Tensor()> keep_going, absl::FunctionRef<void()> step) {
  const NestedCall nested(name);
  if (options.max_iterations < 0) {
    const Call call(name);
    fail("max_iterations cannot be negative, but is ", options.max_iterations, ".");
  }
  const RandomBranch stream;
  Tensors before = usable_leaves(name, state().leaves, "the state");
  // The next state, and after it whether to go on from there.
  const auto advance = [&] {
    step();
    Tensors after = usable_leaves(name, state().leaves, "the next state");
    {
      const Call call(name);
      check_same_types(state().leaves, "the next state", before, "the one before");
    }
    after.push_back(keep_going());
    return after;
  };

  const Outline first(state());
  Tensor pred = keep_going();
  for (int64_t iteration = 0;; ++iteration) {
    const Predicate active(name, pred);
    // Examples that could part must agree from the start, so that an error does not depend on their values.
    const auto check_plain_fields = [&] {
      const Call call(name);
      first.check_same("the state", Outline(state()), "the next state");
    };
    if (active.is_mapped()) check_plain_fields();
    if (!active.can_be(true)) return;
    if (iteration == options.max_iterations) {
      const Call call(name);
      if (!options.stop_at_limit) {
        check(logical_not(active.value()), "not finished after the limit of " + std::to_string(iteration) +
                                               " iterations. Look for NaN, or raise max_iterations.");
      }
      return;
    }
    Tensors after = active.run_where(true, advance);
    pred = std::move(after.back());
    after.pop_back();
    if (active.can_be(false)) {
      check_plain_fields();
      const WholeTree merged = state();
      for (size_t leaf = 0; leaf < after.size(); ++leaf)
        merged.leaves[leaf] = after[leaf] = active.choose(after[leaf], before[leaf]);
      pred = active.choose(pred, active.value());
    }
    if (!active.is_known()) return;
    before = std::move(after);
  }
}

void run_scan(const ScanOptions& options, const FlatTree& x, absl::FunctionRef<FlatTree()> carry,
              absl::FunctionRef<WholeTree(bool shapes_only)> step) {
  const NestedCall nested("scan");
  const Tensors xs = usable_leaves("scan", x, "the sequence");
  const int64_t length = [&] {
    const Call call("scan");
    return common_size(x, 0);
  }();
  if (length == 0) {
    for (size_t leaf = 0; leaf < x.size(); ++leaf)
      x[leaf] = shape_only(without_dim(xs[leaf].shape(), 0), xs[leaf].dtype());
    const FlatTree y = step(/*shapes_only=*/true).leaves;
    const Tensors types = usable_leaves("scan", y, "the step's result");
    for (size_t leaf = 0; leaf < y.size(); ++leaf)
      y[leaf] = zeros(with_dim(types[leaf].shape(), 0, 0), types[leaf].dtype());
    return;
  }

  Tensors first;
  std::optional<Outline> outline;
  std::vector<Tensors> columns;
  FlatTree y;
  for (int64_t count = 0; count < length; ++count) {
    const int64_t index = options.reverse ? length - 1 - count : count;
    for (size_t leaf = 0; leaf < x.size(); ++leaf) x[leaf] = select(xs[leaf], 0, index);
    const std::vector<Shape> carried = shapes_of(carry());
    const WholeTree result_tree = step(/*shapes_only=*/false);
    y = result_tree.leaves;
    const Call call("scan");
    if (shapes_of(carry()) != carried && (has_batched_leaf(x) || has_batched_leaf(carry()))) {
      fail("under vmap, the carry must keep its shapes. Start it with those that the step returns, and collect ",
           "what grows as the step's result.");
    }
    Tensors leaves = y.usable_leaves("the step's result");
    if (count == 0) {
      first = leaves;
      outline.emplace(result_tree);
      columns.assign(y.size(), Tensors(length));
    }
    Outline(result_tree).check_same("a later step's result", *outline, "the first");
    check_same_types(y, "a later step's result", first, "the first");
    for (size_t leaf = 0; leaf < y.size(); ++leaf) columns[leaf][index] = std::move(leaves[leaf]);
  }
  const Call call("scan");
  for (size_t leaf = 0; leaf < y.size(); ++leaf) y[leaf] = stack(std::exchange(columns[leaf], {}));
}

}  // namespace lamina::internal
