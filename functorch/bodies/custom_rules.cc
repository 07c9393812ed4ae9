#include <lamina/autograd/gradient.h>
#include <lamina/autograd/rules/rules.h>
#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/bodies/custom_rules.h>
#include <lamina/functorch/bodies/mapping.h>
#include <lamina/functorch/bodies/rules.h>
#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/functorch/levels/vmap_level.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/program.h>
#include <lamina/tensor/graph/rules.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/tensor/primitives/shape_rules.h>

#include <span>
#include <utility>

namespace lamina::internal {
namespace {

using SharedRules = std::shared_ptr<const CustomRules>;

Tensors wrap_all(VmapLevel& level, Tensors tensors) {
  for (Tensor& x : tensors) {
    if (x.defined()) x = level.wrap(std::move(x), 0);
  }
  return tensors;
}

/// Calls a vmap rule once, on the batch of `mapping`. With an `outer_rank` of 1 rather than 0, every operand leads with
/// the dim of an outer batch, and the rule sees the two batches as one.
Tensors call_vmap_rule(const LeafFunction& rule, const Mapping& mapping, Tensors operands, int outer_rank) {
  const int64_t outer_size = outer_rank == 0 ? 1 : operands[0].size(0);
  operands.resize(mapping.batched().size());
  for (size_t i = 0; i < operands.size(); ++i) {
    Tensor& x = operands[i];
    if (!mapping.batched()[i]) x = expand(unsqueeze(x, outer_rank), with_dim(x.shape(), outer_rank, mapping.size()));
    x = flatten(x, 0, outer_rank);
  }
  Tensors results = rule(operands);
  for (Tensor& result : results) {
    if (outer_rank > 0) result = unflatten(result, 0, {outer_size, mapping.size()});
  }
  return results;
}

/// The same operation for a whole batch, so that outer levels still find its rules.
CustomRules mapped_rules(const SharedRules& one, const Mapping& mapping) {
  CustomRules all{.name = one->name};
  all.evaluate = [=](const Tensors& x) {
    return one->vmap ? call_vmap_rule(one->vmap, mapping, x, 0) : mapping.call(one->evaluate, x);
  };
  all.body = [=](const Tensors& x) { return mapping.call(one->body, x); };
  if (one->vjp) {
    all.vjp = [=](const Point& at, const Tensors& cotangents, const Flags& wanted) {
      Tensors gradients = mapping.run(at.operands, [&](VmapLevel& level, Tensors operands) {
        const Point example{std::move(operands), wrap_all(level, at.results)};
        return stack_examples(
            level, one->vjp(example, wrap_all(level, cotangents), sublist(wanted, 0, mapping.batched().size())));
      });
      for (size_t i = 0; i < gradients.size(); ++i) {
        if (gradients[i].defined() && !mapping.batched()[i]) gradients[i] = sum(gradients[i], 0);
      }
      gradients.resize(wanted.size());
      return gradients;
    };
  }
  if (one->jvp) {
    all.jvp = [=](const Point& at, const Tensors& tangents) {
      return mapping.run(at.operands, [&](VmapLevel& level, Tensors operands) {
        const Point example{std::move(operands), wrap_all(level, at.results)};
        return stack_examples(level, one->jvp(example, mapping.wrap_operands(level, tangents)));
      });
    };
  }
  if (one->vmap) all.vmap = [=](const Tensors& x) { return call_vmap_rule(one->vmap, mapping, x, 1); };
  return all;
}

class RuledOperation final : public Rules {
 public:
  explicit RuledOperation(CustomRules rules) : rules_(std::make_shared<const CustomRules>(std::move(rules))) {}

  const char* name() const override { return rules_->name.c_str(); }

  TensorList evaluate(std::span<Tensor> operands) const override {
    return to_list(rules_->evaluate({operands.begin(), operands.end()}));
  }

  // An operation is first asked while it is being staged, before any other thread can see it.
  ResultTypes result_types(std::span<const Tensor> operands) const override {
    const Device device = is_staging() ? Stager::current()->device() : kCpu;
    if (staged_ == nullptr)
      staged_ = stage_closed({.name = "jit", .device = device}, types_of(operands), rules_->evaluate);
    return staged_->output_types();
  }

  Subgraph body() const override { return staged_; }

  TensorList batch(Batch& batch) const override {
    const Mapping mapping(batch);
    return to_list(
        apply_rules(mapped_rules(rules_, mapping), mapping.with_numbers(moved_from(batch.operands), batch.examples)));
  }

  TensorList jvp(const ForwardStep& step) const override {
    const Point at{{step.operands.begin(), step.operands.end()}, {step.results.begin(), step.results.end()}};
    const Tensors tangents(step.tangents.begin(), step.tangents.end());
    return to_list(rules_->jvp ? rules_->jvp(at, tangents)
                               : push_through(rules_->body, at.operands, tangents).tangents);
  }

  Reads reads() const override { return rules_->vjp ? kReadsAllOperands | kReadsResults : kReadsAllOperands; }

  void vjp(BackwardStep& step) const override {
    Point at;
    Flags wanted;
    for (int i = 0; i < step.operand_count(); ++i) {
      at.operands.push_back(step.operand(i));
      wanted.push_back(step.wants(i));
    }
    for (int i = 0; i < step.result_count(); ++i) at.results.push_back(step.result(i));
    const Tensors cotangents = take_cotangents(step, step.result_count());
    if (rules_->vjp) return add_gradients(step, rules_->vjp(at, cotangents, wanted));
    ReversePass pass;
    pass.record(rules_->body, at.operands, wanted);
    // The terms of each gradient go on waiting to be put together.
    std::vector<Gradient> gradients = std::move(pass).pull(cotangents);
    for (int i = 0, next = 0; i < step.operand_count(); ++i) {
      if (wanted[i]) step.gradient(i).add_all(std::move(gradients[next++]));
    }
  }

 private:
  SharedRules rules_;
  mutable Subgraph staged_;
};

}  // namespace

Tensors apply_rules(CustomRules rules, Tensors operands) {
  return apply_to_all(CustomRule{std::make_shared<const RuledOperation>(std::move(rules))}, std::move(operands));
}

}  // namespace lamina::internal
