// A recomputed function is one operation, whose derivatives are again recomputed functions.
#include <lamina/functorch/custom_rules.h>
#include <lamina/functorch/level.h>
#include <lamina/tensor/ops/elementwise.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/logic.h>
#include <lamina/tensor/ops/reduction.h>
#include <lamina/tensor/primitives/shape_rules.h>

namespace lamina::internal {
namespace {

Tensors apply_recomputed(const LeafFunction& f, Tensors operands);

/// `x`, as a value that seems to depend on `later`. Otherwise `compile` would see that the work on `x` is a repeat, and
/// keep its results from the first time.
Tensor after(const Tensor& later, const Tensor& x) {
  return Interpreter::recording() != nullptr && later.defined() ? where(eq(sum(detach(later)), 0), x, x) : x;
}

/// Applies `rule(operands, directions)` as a recomputed function. Undefined directions stay out of it, and its
/// undefined results, where `wanted`, become zeros that are `like` others.
template <class Rule>
Tensors apply_derivative(const Rule& rule, Tensors operands, const Tensors& directions, const Tensors& like,
                         const Flags& wanted) {
  const auto count = std::ssize(operands);
  Flags is_given;
  for (const Tensor& t : directions) {
    is_given.push_back(t.defined());
    if (t.defined()) operands.push_back(t);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (i == 0 || operands[i].dtype() == kInt64) operands[i] = after(operands.back(), operands[i]);
  }
  std::vector<TensorType> types;
  for (const Tensor& x : like) types.push_back({x.shape(), x.dtype()});

  const auto derivative = [=](const Tensors& all) {
    Tensors given;
    for (auto next = all.begin() + count; const bool has : is_given) given.push_back(has ? *next++ : Tensor());
    const Tensors terms = rule(Tensors(all.begin(), all.begin() + count), given);
    Tensors kept;
    for (size_t i = 0; i < terms.size(); ++i) {
      if (wanted[i]) kept.push_back(terms[i].defined() ? terms[i] : everywhere(0, types[i].shape, types[i].dtype));
    }
    return kept;
  };
  const Tensors kept = apply_recomputed(derivative, std::move(operands));
  Tensors derivatives;
  for (auto next = kept.begin(); const bool is_wanted : wanted) derivatives.push_back(is_wanted ? *next++ : Tensor());
  return derivatives;
}

Tensors apply_recomputed(const LeafFunction& f, Tensors operands) {
  CustomRules rules{.name = "recomputed", .evaluate = f, .body = f};
  rules.vjp = [f](const Point& at, const Tensors& cotangents, const Flags& wanted) {
    const auto pull = [=](const Tensors& x, const Tensors& t) { return pull_through(f, x, t, wanted); };
    return apply_derivative(pull, at.operands, cotangents, at.operands, wanted);
  };
  rules.jvp = [f](const Point& at, const Tensors& tangents) {
    const auto push = [=](const Tensors& x, const Tensors& t) { return push_through(f, x, t); };
    return apply_derivative(push, at.operands, tangents, at.results, Flags(at.results.size(), true));
  };
  return apply_rules(std::move(rules), std::move(operands));
}

}  // namespace

Tensors Level::recompute(const LeafFunction& f, Tensors operands) const {
  return apply_recomputed(f, std::move(operands));
}

}  // namespace lamina::internal
