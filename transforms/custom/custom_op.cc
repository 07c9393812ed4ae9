#include <lamina/functorch/levels/jvp_level.h>
#include <lamina/functorch/levels/reverse_pass.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/transforms/custom/custom_op.h>
#include <lamina/transforms/custom/sealed.h>
#include <lamina/transforms/custom/transpose.h>
#include <lamina/transforms/tree/outline.h>

namespace lamina::internal {
namespace {

/// The user's functions, sealed, with checks of what they return.
class CheckedRules {
 public:
  explicit CheckedRules(UserRules user) : user_(std::move(user)) {
    for (auto [part, f] : {std::pair("body", &user_.body), std::pair("vjp rule", &user_.vjp),
                           std::pair("jvp rule", &user_.jvp), std::pair("vmap rule", &user_.vmap)}) {
      if (*f) *f = sealed(user_.name, part, std::move(*f));
    }
  }

  Tensors body(const Tensors& operands) const {
    Tensors results = user_.body(operands);
    if (!std::ranges::all_of(results, &Tensor::defined)) refuse("body", "gave an undefined tensor.");
    return results;
  }

  Tensors vmap(const Tensors& operands) const {
    Tensors results = user_.vmap(operands);
    for (const Tensor& result : results) {
      if (result.defined() && result.dim() > 0 && result.size(0) == operands[0].size(0)) continue;
      refuse("vmap rule", "must give tensors with its ", operands[0].size(0), " examples along dim 0.");
    }
    return results;
  }

  Tensors vjp(const Point& at, const Tensors& cotangents, const Flags& wanted) const {
    if (user_.vjp)
      return checked("vjp rule", user_.vjp(rule_arguments(cotangents, at.results, at)), at.operands, wanted);
    const auto forward = [&](const Tensors& tangents) { return jvp(at, tangents); };
    try {
      return transpose_rule(forward, at.operands, wanted, cotangents, not_linear("jvp", "vjp"));
    } catch (const UnfollowableRead&) {
      return pull_through(user_.body, at.operands, cotangents, wanted);
    }
  }

  Tensors jvp(const Point& at, const Tensors& tangents) const {
    const Flags floating = flags_of(at.results, [](const Tensor& y) { return is_inexact(y.dtype()); });
    if (user_.jvp)
      return checked("jvp rule", user_.jvp(rule_arguments(tangents, at.operands, at)), at.results, floating);
    const auto backward = [&](const Tensors& cotangents) {
      return vjp(at, cotangents, flags_of(tangents, &Tensor::defined));
    };
    try {
      return transpose_rule(backward, at.results, floating, tangents, not_linear("vjp", "jvp"));
    } catch (const UnfollowableRead&) {
      return push_through(user_.body, at.operands, tangents).tangents;
    }
  }

 private:
  std::string not_linear(const std::string& given, const std::string& missing) const {
    return "the " + given + " rule of \"" + user_.name + "\" is not linear, so no " + missing +
           " rule can be derived from it. Give it one with with_" + missing + ".";
  }

  static Tensors rule_arguments(Tensors directions, const Tensors& like, const Point& at) {
    for (size_t i = 0; i < directions.size(); ++i) {
      if (!directions[i].defined()) directions[i] = zeros_like(like[i]);
    }
    directions.insert(directions.end(), at.results.begin(), at.results.end());
    directions.insert(directions.end(), at.operands.begin(), at.operands.end());
    return directions;
  }

  Tensors checked(const char* part, Tensors derivatives, const Tensors& like, const Flags& wanted) const {
    if (derivatives.size() != like.size())
      refuse(part, "must give ", like.size(), " tensors, but gave ", derivatives.size(), ".");
    for (size_t i = 0; i < like.size(); ++i) {
      Tensor& derivative = derivatives[i];
      if (!wanted[i]) derivative = Tensor();
      if (!derivative.defined()) continue;
      if (derivative.shape() != like[i].shape()) {
        refuse(part, "gave shape ", derivative.shape(), " for tensor ", i, ", which has shape ", like[i].shape(), ".");
      }
      derivative = derivative.to(like[i].dtype());
    }
    return derivatives;
  }

  template <class... Parts>
  [[noreturn]] void refuse(const char* part, const Parts&... problem) const {
    const auto unnamed = Call::pause();
    const Call call("custom_op");
    fail("the ", part, " of \"", user_.name, "\" ", problem...);
  }

  UserRules user_;
};

}  // namespace

bool is_staged_call() { return is_staging(); }

void check_kept_fields(const WholeTree& later, const WholeTree& first) {
  const Call call("custom_op");
  const Outline kept(first);
  if (kept.is_comparable() && !kept.equals(Outline(later))) {
    fail(Cause::kFailedPrecondition,
         "a value in the result that is not a tensor has changed since jit took it. Make it a tensor.");
  }
}

Tensors apply_custom_op(UserRules rules, const FlatTree& arguments) {
  const Call call("custom_op");
  if (arguments.size() == 0) fail("\"", rules.name, "\" needs an argument that holds a tensor.");
  CustomRules all{.name = rules.name};
  const bool has_derivative = rules.vjp || rules.jvp;
  const bool has_vmap = static_cast<bool>(rules.vmap);
  const auto user = std::make_shared<const CheckedRules>(std::move(rules));
  const Tensors operands = arguments.usable_leaves("the arguments");
  all.evaluate = std::bind_front(&CheckedRules::body, user);
  if (is_staging() && Stager::current()->device() != kMeta) {
    // What the body captures is fixed here, as all else is.
    all.evaluate = std::bind_front(&Program::replay, stage_closed({.name = "jit"}, types_of(operands), all.evaluate));
  }
  all.body = all.evaluate;
  if (has_derivative) {
    all.vjp = std::bind_front(&CheckedRules::vjp, user);
    all.jvp = std::bind_front(&CheckedRules::jvp, user);
  }
  if (has_vmap) all.vmap = std::bind_front(&CheckedRules::vmap, user);
  return apply_rules(std::move(all), operands);
}

}  // namespace lamina::internal
