#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/bodies/scan_steps.h>
#include <lamina/tensor/core/error.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/flags.h>
#include <lamina/tensor/graph/graph.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/prune.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <algorithm>
#include <span>
#include <utility>

namespace lamina::internal {
namespace {

TensorType type_of_sum(const TensorType& term) { return {term.shape, computing_dtype(term.dtype)}; }

/// Which outputs may have a derivative by the `tracked` inputs.
Flags depending_on(const Graph& graph, const Flags& tracked) {
  Flags depends(graph.types.size());
  for (size_t i = 0; i < tracked.size(); ++i) depends[graph.inputs[i]] = tracked[i];
  const auto does_depend = [&](ValueId value) -> bool { return depends[value]; };
  for (const Node& node : graph.nodes) {
    if (node.primitive.is_one_of<Detach>() || std::ranges::none_of(node.operands, does_depend)) continue;
    for (const ValueId result : node.results) depends[result] = is_inexact(graph.dtype(result));
  }
  return flags_of(graph.outputs, does_depend);
}

/// A scan in reverse mode. It stacks the carries that enter each step, and scans the step's pullback backwards.
class ScanPullback {
 public:
  ScanPullback(Scan p, Tensors operands, const Flags& wanted) : p_(std::move(p)), operands_(std::move(operands)) {
    const Graph& graph = p_.body->graph();
    tracked_ = closed_over_steps(wanted, p_.carries, [&](const Flags& now) { return depending_on(graph, now); });
    differentiable_ = depending_on(graph, tracked_);
  }

  Tensors run_forward() {
    // A result that has no derivative is an error only once it gets a cotangent.
    const absl::StatusOr<Flags> read = try_call([&] { return carries_read(differentiable_); });
    auto [results, stacks] = run_stacking(read.value_or(Flags(p_.carries)));
    stacks_ = std::move(stacks);
    return std::move(results);
  }

  void operator()(BackwardStep& step) const {
    Tensors cotangents = take_cotangents(step, differentiable_.size());
    RemainingSteps left{{0, p_.length}};
    Tensors stacks = stacks_;
    for (int peeled = 0; left.range.length > 0; ++peeled) {
      Flags seeded = defined_among(cotangents);
      for (size_t i = 0; i < seeded.size(); ++i) seeded[i] = seeded[i] && differentiable_[i];
      const Derived one = pulled(*p_.body, tracked_, seeded);
      if (passed_on(one.has) == sublist(seeded, 0, p_.carries) || peeled == p_.carries) {
        pull_steadily(step, left.range, seeded, cotangents, stacks);
        break;
      }
      pull_one_step(step, left.take(p_.reverse), one, seeded, cotangents, stacks);
    }
    add_gradients(step, sublist(cotangents, 0, p_.carries));
  }

 private:
  /// The carries that have a gradient, and that the step before can pull further.
  Flags passed_on(const Flags& has) const {
    Flags passed(p_.carries);
    for (int i = 0; i < p_.carries; ++i) passed[i] = has[i] && differentiable_[i];
    return passed;
  }

  Flags carries_read(const Flags& seeded) const {
    return sublist(used_inputs(pulled(*p_.body, tracked_, seeded).body->graph()), 0, p_.carries);
  }

  /// The results, and for each carry that is `kept`, its value before each step.
  std::pair<Tensors, Tensors> run_stacking(const Flags& kept, bool is_repeat = false) const {
    Scan stacking = p_;
    stacking.body = p_.body->memo().get(key_of("stacking", kept, is_repeat), [&] {
      Graph graph = p_.body->graph();
      graph.outputs = concatenated(std::move(graph.outputs), chosen(graph.inputs, kept));
      if (is_repeat) graph = silenced(std::move(graph));
      return p_.body->sibling(std::move(graph));
    });
    const Tensors all = apply_to_all(stacking, operands_);
    return {sublist(all, 0, differentiable_.size()), spread_out(sublist(all, differentiable_.size()), kept)};
  }

  /// The operands, with the stack of each carry in its place. One that `rule` does not read is all zeros.
  Tensors history_for(const Derived& rule, Tensors& stacks) const {
    const Flags needed = united(defined_among(stacks), sublist(used_inputs(rule.body->graph()), 0, p_.carries));
    if (needed != defined_among(stacks)) stacks = run_stacking(needed, /*is_repeat=*/true).second;
    Tensors history = operands_;
    for (int i = 0; i < p_.carries; ++i) {
      history[i] = zeros_if_undefined(stacks[i], {with_dim(history[i].shape(), 0, p_.length), history[i].dtype()});
    }
    return history;
  }

  int first_constant() const { return p_.carries + p_.sequences; }

  void pull_one_step(BackwardStep& step, int64_t row, const Derived& rule, const Flags& seeded, Tensors& cotangents,
                     Tensors& stacks) const {
    Tensors inputs = history_for(rule, stacks);
    for (Tensor& x : std::span(inputs).first(first_constant())) x = select(x, 0, row);
    for (int i = 0; i < std::ssize(seeded); ++i) {
      if (seeded[i]) inputs.push_back(i < p_.carries ? cotangents[i] : select(cotangents[i], 0, row));
    }
    Tensors gradients = with_sequences(p_, spread_out(apply_to_all(Jit{rule.body}, std::move(inputs)), rule.has),
                                       [](const Tensor& x) { return unsqueeze(x, 0); });
    hand_out(step, {row, 1}, std::move(gradients), cotangents);
  }

  void pull_steadily(BackwardStep& step, const Range& rows, Flags seeded, Tensors& cotangents, Tensors& stacks) const {
    seeded = closed_over_steps(seeded, p_.carries,
                               [&](const Flags& now) { return passed_on(pulled(*p_.body, tracked_, now).has); });
    const Derived rule = pulled(*p_.body, tracked_, seeded, sublist(seeded, 0, p_.carries));
    const Flags carried = sublist(rule.has, 0, p_.carries);
    const Flags summed = sublist(rule.has, first_constant());
    const Tensors history = history_for(rule, stacks);
    const Tensors constants = sublist(history, first_constant());

    Tensors operands = chosen(with_zeros(cotangents, operands_, carried), carried);
    const Tensors targets = chosen(constants, summed);
    for (const Tensor& target : targets) operands.push_back(zeros_if_undefined({}, type_of_sum(type_of(target))));
    const auto carries = static_cast<int>(operands.size());
    for (int i = 0; i < first_constant(); ++i) operands.push_back(steps_of(history[i], rows));
    for (size_t i = p_.carries; i < seeded.size(); ++i) {
      if (seeded[i]) operands.push_back(steps_of(cotangents[i], rows));
    }
    const Scan backward{backward_body(rule, seeded), carries, static_cast<int>(operands.size()) - carries, rows.length,
                        !p_.reverse};
    Tensors results = apply_to_all(backward, concatenated(std::move(operands), constants));
    const std::span<Tensor> sums = std::span(results).subspan(count_of(carried), targets.size());
    for (size_t i = 0; i < sums.size(); ++i) sums[i] = sums[i].to(targets[i].dtype());
    // The sums go last, as their constants do among the operands.
    std::rotate(results.begin() + count_of(carried), results.begin() + carries, results.end());
    hand_out(step, rows, spread_out(std::move(results), rule.has), cotangents);
  }

  /// Takes (the carries' cotangents, the constants' sums; a row of the history, the outputs' cotangents; the
  /// constants), and gives (the carries' gradients, the next sums; the sequences' gradients).
  Subgraph backward_body(const Derived& rule, const Flags& seeded) const {
    return rule.body->memo().get(key_of("backward", p_.carries, p_.sequences), [&] {
      const Flags carried = sublist(rule.has, 0, p_.carries);
      const int seeded_carries = count_of(sublist(seeded, 0, p_.carries));
      const ResultTypes inputs = p_.body->input_types();
      const ResultTypes constants = sublist(inputs, first_constant());
      ResultTypes sums = chosen(constants, sublist(rule.has, first_constant()));
      std::ranges::transform(sums, sums.begin(), type_of_sum);
      const ResultTypes seeds = sublist(rule.body->input_types(), inputs.size() + seeded_carries);
      const ResultTypes carry_types = concatenated(chosen(inputs, carried), sums);
      const ResultTypes row_types = concatenated(sublist(inputs, 0, first_constant()), seeds);
      const ResultTypes types = concatenated(concatenated(carry_types, row_types), constants);
      return rearrange(*rule.body, types, [&](Tensors all) {
        size_t taken = 0;
        const auto next = [&](size_t count) { return sublist(all, std::exchange(taken, taken + count), count); };
        const Tensors cotangents = chosen(spread_out(next(count_of(carried)), carried), sublist(seeded, 0, p_.carries));
        const Tensors totals = next(sums.size());
        const Tensors row = next(first_constant());
        const Tensors row_seeds = next(seeds.size());
        Tensors values = concatenated(row, next(constants.size()));
        Tensors gradients = rule.body->replay(concatenated(std::move(values), concatenated(cotangents, row_seeds)));
        const auto terms = gradients.end() - std::ssize(totals);
        std::ranges::transform(totals, std::span(terms, gradients.end()), terms,
                               [](const Tensor& a, const Tensor& b) { return a + b.to(a.dtype()); });
        std::rotate(gradients.begin() + count_of(carried), terms, gradients.end());
        return gradients;
      });
    });
  }

  /// Passes on the gradients from some rows: the carries' as the cotangents of the step before, and the rest to `step`.
  void hand_out(BackwardStep& step, const Range& rows, Tensors gradients, Tensors& cotangents) const {
    std::move(gradients.begin(), gradients.begin() + p_.carries, cotangents.begin());
    for (int i = p_.carries; i < first_constant(); ++i) {
      if (!gradients[i].defined()) continue;
      if (rows.length == p_.length) {
        step.gradient(i).add(std::move(gradients[i]));
      } else {
        step.gradient(i).add_slice({0, rows}, p_.length, std::move(gradients[i]));
      }
    }
    add_gradients(step, sublist(gradients, first_constant()), first_constant());
  }

  Scan p_;
  Tensors operands_;
  Flags tracked_;         // For each input of the body.
  Flags differentiable_;  // For each output.
  Tensors stacks_;
};

}  // namespace

Reversed reverse_rule(const Scan& p, Tensors operands, const Flags& wanted) {
  ScanPullback pullback(p, std::move(operands), wanted);
  Tensors results = pullback.run_forward();
  return {std::move(results), std::move(pullback)};
}

}  // namespace lamina::internal
