#include <lamina/functorch/bodies/derived.h>
#include <lamina/functorch/introspection.h>
#include <lamina/functorch/levels/batched_tensor.h>
#include <lamina/functorch/levels/grad_tracking_tensor.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/dispatch/dispatch.h>
#include <lamina/tensor/graph/composite.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/operators.h>
#include <lamina/tensor/ops/random.h>
#include <lamina/transforms/custom/sealed.h>

namespace lamina::internal {
namespace {

/// Marks a tensor as computed from the arguments.
class SealedTensor final : public Wrapper {
 public:
  SealedTensor(Interpreter& level, Tensor&& value) : Wrapper(level, Shape(value.shape()), std::move(value)) {}

  bool is_transparent() const override { return true; }
  void check_readable() const override;
};

class SealedLevel final : public Interpreter {
 public:
  SealedLevel(std::string operation, std::string part)
      : Interpreter("custom_op", Role::kCapturing), operation_(std::move(operation)), part_(std::move(part)) {}

  Tensor wrap(Tensor value) { return TensorAccess::make<SealedTensor>(*this, std::move(value)); }

  Tensor unwrap(Tensor x) const {
    if (own_wrapper<SealedTensor>(x) != nullptr) return Wrapper::peel(std::move(x));
    if (!is_token(x) && is_functorch_tensor(x)) fail_captured();
    return x;
  }

  TensorList process(Primitive primitive, std::span<Tensor> operands) override {
    const auto outside = step_outside();
    for (Tensor& operand : operands) operand = unwrap(std::move(operand));
    TensorList results = dispatch(primitive, operands);
    for (Tensor& result : results) result = wrap(std::move(result));
    return results;
  }

  bool may_follow(const Wrapper& /*wrapper*/) const override { return false; }

  Tensor next_random_key() override {
    fail(Cause::kFailedPrecondition, subject(),
         " can run more than once, so it needs a key among its arguments to draw random numbers.");
  }

  void notice_ended(const Wrapper& wrapper) const override {
    if (is_tracked(wrapper)) fail_captured();
  }

  /// `needed` is the rule that would have spared the transform from looking inside.
  [[noreturn]] void fail_read(const std::string& needed) const {
    const std::string cause = " reads the elements of a tensor, so no " + needed + " rule can be derived from it. ";
    const std::string remedy = part_ == "body" ? "Give it one with with_" + needed + "."
                                               : "Make the kernel that it calls a custom_op with that rule.";
    throw UnfollowableRead(absl::StatusCode::kFailedPrecondition, "custom_op: " + subject() + cause + remedy);
  }

 private:
  std::string subject() const { return "the " + part_ + " of \"" + operation_ + "\""; }

  [[noreturn]] void fail_captured() const {
    const auto unnamed = Call::pause();
    const Call call(name());
    fail(Cause::kFailedPrecondition, subject(),
         " captures a tensor that a transform has wrapped. Pass it as an argument.");
  }

  std::string operation_;
  std::string part_;
};

void SealedTensor::check_readable() const {
  const auto& level = static_cast<const SealedLevel&>(interpreter());
  for (const Wrapper* inner = wrapper_of(value()); inner != nullptr && inner->reveal();
       inner = wrapper_of(inner->value())) {
    if (inner->interpreter().is_alive() && is_tracked(*inner)) {
      level.fail_read(inner->interpreter().kind() == TransformKind::kGrad ? "vjp" : "jvp");
    }
  }
  if (is_batched_at_any_level(value())) level.fail_read("vmap");
}

/// Numbers on which a kernel is unlikely to fail, since they are positive, unequal and, as indices, in range.
Tensor trial_value(const Tensor& like, int64_t seed) {
  if (!is_inexact(like.dtype())) return zeros(like.shape(), like.dtype());
  return 0.25 + 0.5 * rand(random_key(seed), like.shape(), like.dtype());
}

/// `f`, which reads elements, as one node of the graph that is being staged. Only a trial can show its results' types.
Tensors apply_as_kernel(const std::string& name, const LeafFunction& f, const Tensors& operands) {
  ResultTypes types;
  Flags is_given;
  {
    const auto unstaged = Interpreter::stop_capturing();
    Tensors trial;
    for (const Tensor& x : operands) trial.push_back(trial_value(x, std::ssize(trial)));
    Tensors results;
    try {
      results = f(trial);
    } catch (const std::exception& error) {
      const auto unnamed = Call::pause();
      const Call call("jit");
      fail(Cause::kFailedPrecondition, "\"", name, "\" reads elements, so it was tried on made-up numbers to find its ",
           "results' shapes, and failed: ", error.what(), " Test its operands with check, before the call, instead.");
    }
    is_given = defined_among(results);
    types = types_of(chosen(results, is_given));
  }
  const auto function = composite_function(name, CompositeFunction::Kind::kKernel,
                                           [=](const Tensors& x) { return chosen(f(x), is_given); });
  function->types = std::move(types);
  return spread_out(apply_to_all(Composite{function}, operands), is_given);
}

LeafFunction under_seal(std::string operation, std::string part, LeafFunction f) {
  return [operation = std::move(operation), part = std::move(part), f = std::move(f)](Tensors tensors) {
    for (Tensor& x : tensors) live_wrapper(x);
    const auto unnamed = Call::pause();
    const Running<SealedLevel> level(operation, part);
    for (Tensor& x : tensors) x = level->wrap(std::move(x));
    Tensors results = f(tensors);
    for (Tensor& result : results) {
      if (!result.defined()) continue;
      live_wrapper(result);
      result = level->unwrap(std::move(result));
    }
    return results;
  };
}

}  // namespace

LeafFunction sealed(std::string operation, std::string part, LeafFunction f) {
  LeafFunction guarded = under_seal(operation, std::move(part), std::move(f));
  return [name = std::move(operation), guarded = std::move(guarded)](const Tensors& tensors) {
    try {
      return guarded(tensors);
    } catch (const UnreadableValue&) {
      return apply_as_kernel(name, guarded, tensors);
    }
  };
}

}  // namespace lamina::internal
