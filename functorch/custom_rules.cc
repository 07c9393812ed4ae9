#include <lamina/autograd/tape.h>
#include <lamina/functorch/batching/rules.h>
#include <lamina/functorch/custom_rules.h>
#include <lamina/functorch/grad_level.h>
#include <lamina/functorch/jvp_level.h>
#include <lamina/functorch/vmap_level.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/ops/shape.h>

namespace lamina::internal {
namespace {

using SharedRules = std::shared_ptr<const CustomRules>;

TensorList as_list(Tensors tensors) {
  return {std::make_move_iterator(tensors.begin()), std::make_move_iterator(tensors.end())};
}

/// Runs rules for one example on a batch. It stands in for the level that saw the operation, which may have ended.
class Mapping {
 public:
  explicit Mapping(const Batch& batch)
      : examples_(batch.examples), batched_(batch.batched.begin(), batch.batched.end()) {}

  Tensors call(const LeafFunction& f, const Tensors& operands) const {
    const Running<VmapLevel> level("vmap", examples_);
    return stacked(*level, f(wrap_operands(*level, operands)));
  }

  Tensors vjp(const CustomRules& rules, const Point& at, const Tensors& cotangents, const Flags& wanted) const {
    const Running<VmapLevel> level("vmap", examples_);
    Tensors gradients = stacked(*level, rules.vjp(wrap_point(*level, at), wrap_all(*level, cotangents), wanted));
    for (size_t i = 0; i < gradients.size(); ++i) {
      if (gradients[i].defined() && !batched_[i]) gradients[i] = sum(gradients[i], 0);
    }
    return gradients;
  }

  Tensors jvp(const CustomRules& rules, const Point& at, const Tensors& tangents) const {
    const Running<VmapLevel> level("vmap", examples_);
    return stacked(*level, rules.jvp(wrap_point(*level, at), wrap_operands(*level, tangents)));
  }

  /// Calls a vmap rule once, on this batch within `outer_rank` (0 or 1) dims of another that all operands have.
  Tensors call_rule(const LeafFunction& rule, Tensors operands, int outer_rank) const {
    const int64_t outer_size = outer_rank == 0 ? 1 : operands[0].size(0);
    for (size_t i = 0; i < operands.size(); ++i) {
      Tensor& x = operands[i];
      if (!batched_[i]) x = expand(unsqueeze(x, outer_rank), with_dim(x.shape(), outer_rank, examples_.size));
      x = flatten(x, 0, outer_rank);
    }
    Tensors results = rule(operands);
    for (Tensor& result : results) {
      if (outer_rank > 0) result = unflatten(result, 0, {outer_size, examples_.size});
    }
    return results;
  }

 private:
  static Tensors wrap_all(VmapLevel& level, Tensors tensors) {
    for (Tensor& x : tensors) {
      if (x.defined()) x = level.wrap(std::move(x), 0);
    }
    return tensors;
  }

  Tensors wrap_operands(VmapLevel& level, Tensors operands) const {
    for (size_t i = 0; i < operands.size(); ++i) {
      if (batched_[i] && operands[i].defined()) operands[i] = level.wrap(std::move(operands[i]), 0);
    }
    return operands;
  }

  Point wrap_point(VmapLevel& level, const Point& at) const {
    return {wrap_operands(level, at.operands), wrap_all(level, at.results)};
  }

  static Tensors stacked(const VmapLevel& level, Tensors results) {
    for (Tensor& result : results) {
      if (result.defined()) result = level.stacked(std::move(result));
    }
    return results;
  }

  Examples examples_;
  Flags batched_;
};

/// The same operation for a whole batch, so that outer levels still find its rules.
CustomRules mapped_rules(const SharedRules& one, const Batch& batch) {
  const auto mapping = std::make_shared<const Mapping>(batch);
  CustomRules all{.name = one->name};
  all.evaluate = [=](const Tensors& x) {
    return one->vmap ? mapping->call_rule(one->vmap, x, 0) : mapping->call(one->evaluate, x);
  };
  all.body = [=](const Tensors& x) { return mapping->call(one->body, x); };
  if (one->vjp) {
    all.vjp = [=](const Point& at, const Tensors& cotangents, const Flags& wanted) {
      return mapping->vjp(*one, at, cotangents, wanted);
    };
  }
  if (one->jvp) all.jvp = [=](const Point& at, const Tensors& tangents) { return mapping->jvp(*one, at, tangents); };
  if (one->vmap) all.vmap = [=](const Tensors& x) { return mapping->call_rule(one->vmap, x, 1); };
  return all;
}

/// `pull_through`, but with the terms of each gradient not yet put together.
std::vector<Gradient> terms_pulled_through(const LeafFunction& f, Tensors operands, const Tensors& cotangents,
                                           const Flags& wanted) {
  Tape tape;
  std::vector<Slot> inputs(operands.size(), kUntracked);
  std::vector<Slot> outputs;
  {
    const Running<GradLevel> level("vjp", tape);
    for (size_t i = 0; i < operands.size(); ++i) {
      if (wanted[i]) operands[i] = level->wrap(std::move(operands[i]), inputs[i] = tape.add_input());
    }
    for (Tensor& result : f(operands))
      outputs.push_back(result.defined() ? level->unwrap(std::move(result)).slot : kUntracked);
  }
  std::vector<Gradient> gradients = tape.new_gradients();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] != kUntracked) gradients[outputs[i]].add(cotangents[i]);
  }
  std::move(tape).backward(gradients);
  std::vector<Gradient> terms(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (wanted[i]) terms[i] = std::move(gradients[inputs[i]]);
  }
  return terms;
}

class RuledOperation final : public OpaqueRules {
 public:
  explicit RuledOperation(CustomRules rules) : rules_(std::make_shared<const CustomRules>(std::move(rules))) {}

  const char* name() const override { return rules_->name.c_str(); }

  TensorList evaluate(std::span<Tensor> operands) const override {
    return as_list(rules_->evaluate({operands.begin(), operands.end()}));
  }

  TensorList batch(Batch& batch) const override {
    return apply_opaque<RuledOperation>(batch.operands, mapped_rules(rules_, batch));
  }

  TensorList jvp(const ForwardStep& step) const override {
    const Point at{{step.operands.begin(), step.operands.end()}, {step.results.begin(), step.results.end()}};
    const Tensors tangents(step.tangents.begin(), step.tangents.end());
    return as_list(rules_->jvp ? rules_->jvp(at, tangents) : push_through(rules_->body, at.operands, tangents));
  }

  Reads reads() const override { return rules_->vjp ? kReadsAllOperands | kReadsResults : kReadsAllOperands; }

  void vjp(BackwardStep& step) const override {
    Point at;
    Flags wanted;
    Tensors cotangents;
    for (int i = 0; i < step.operand_count(); ++i) {
      at.operands.push_back(step.operand(i));
      wanted.push_back(step.wants(i));
    }
    for (int i = 0; i < step.result_count(); ++i) {
      at.results.push_back(step.result(i));
      cotangents.push_back(std::move(step.cotangent(i)));
    }
    std::vector<Gradient> gradients(wanted.size());
    if (rules_->vjp) {
      Tensors given = rules_->vjp(at, cotangents, wanted);
      for (size_t i = 0; i < wanted.size(); ++i) gradients[i].add(std::move(given[i]));
    } else {
      gradients = terms_pulled_through(rules_->body, at.operands, cotangents, wanted);
    }
    for (int i = 0; i < step.operand_count(); ++i) {
      if (wanted[i]) step.gradient(i).add_all(std::move(gradients[i]));
    }
  }

 private:
  SharedRules rules_;
};

}  // namespace

Tensors apply_rules(CustomRules rules, Tensors operands) {
  const TensorList results = apply_opaque<RuledOperation>(operands, std::move(rules));
  return {results.begin(), results.end()};
}

Tensors pull_through(const LeafFunction& f, Tensors operands, const Tensors& cotangents, const Flags& wanted) {
  Tensors gradients;
  for (Gradient& terms : terms_pulled_through(f, std::move(operands), cotangents, wanted))
    gradients.push_back(terms.take());
  return gradients;
}

Tensors push_through(const LeafFunction& f, Tensors operands, const Tensors& tangents) {
  const Running<JvpLevel> level("jvp");
  for (size_t i = 0; i < operands.size(); ++i) {
    if (tangents[i].defined()) operands[i] = level->wrap(std::move(operands[i]), tangents[i]);
  }
  Tensors results = f(operands);
  for (Tensor& result : results) {
    if (result.defined()) result = level->unwrap(std::move(result)).tangent;
  }
  return results;
}

}  // namespace lamina::internal
