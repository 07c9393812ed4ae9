#pragma once

#include <lamina/tensor/schema/define.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/tree/tree.h>

#include <lamina/transforms/tree/outline.h>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>

namespace lamina {
namespace internal {

/// A user's functions, on the leaves of their arguments one after another. Only the body must be present.
struct UserRules {
  std::string name;
  std::function<Tensors(const Tensors&)> body{}, vjp{}, jvp{}, vmap{};
};

Tensors apply_custom_op(UserRules rules, const FlatTree& arguments);

/// Whether a call here goes into a program, whose results keep the plain fields that they have now.
bool is_staged_call();
void check_kept_fields(const WholeTree& later, const WholeTree& first);

/// A tuple of `argument` if that holds tensors, and otherwise of nothing.
template <class T>
auto if_tree(const T& argument) {
  if constexpr (Tree<T>) {
    return std::tuple<T>(argument);
  } else {
    return std::tuple();
  }
}

/// The trees of one call without their tensors, through which the user's functions get and give leaves.
template <class Result, class... Args>
class CustomCall {
 public:
  using Inputs = std::tuple<Args...>;
  using VjpInputs = std::tuple<Result, Result, Args...>;
  using JvpInputs =
      decltype(std::tuple_cat(if_tree(std::declval<Args>())..., std::declval<std::tuple<Result, Args...>>()));

  explicit CustomCall(Inputs arguments) : arguments_(without_leaves(std::move(arguments))) {}

  template <class F>
  Tensors evaluate(const F& f, const Tensors& leaves) {
    const Result value = apply_to(f, arguments_, leaves);
    const auto flat = FlatTree::of(value);
    if (result_) {
      flat.check_same_structure("custom_op", "a later result", FlatTree::of(*result_), "the first");
      if (is_staged_) check_kept_fields(WholeTree::of(value), WholeTree::of(*result_));
    } else {
      result_.emplace(without_leaves(value));
    }
    return flat.leaves();
  }

  template <class Rule>
  Tensors vjp(const Rule& rule, const Tensors& leaves) const {
    const auto inputs = [&](const Args&... x) { return VjpInputs(result(), result(), x...); };
    return tree_leaves(apply_to(rule, std::apply(inputs, arguments_), leaves));
  }

  template <class Rule>
  Tensors jvp(const Rule& rule, const Tensors& leaves) const {
    const auto inputs = [&](const Args&... x) {
      return std::tuple_cat(if_tree(x)..., std::tuple<Result, Args...>(result(), x...));
    };
    return tree_leaves(apply_to(rule, std::apply(inputs, arguments_), leaves));
  }

  const Result& result() const { return result_.value(); }

 private:
  template <class F, class Skeleton>
  static auto apply_to(const F& f, const Skeleton& skeleton, const Tensors& leaves) {
    const Skeleton inputs = tree_unflatten(skeleton, leaves);
    return std::apply(f, inputs);
  }

  Inputs arguments_;
  std::optional<Result> result_;
  bool is_staged_ = is_staged_call();
};

struct NoRule {};

/// What `Rule` returns for a tuple of inputs, or void if it cannot take them.
template <class Rule, class Inputs>
struct RuleResult : std::type_identity<void> {};
template <class Rule, class... Inputs>
  requires Callable<const Rule, const Inputs&...>
struct RuleResult<Rule, std::tuple<Inputs...>> : std::type_identity<ResultOf<const Rule, const Inputs&...>> {};

/// An operation with rules of its own, made by `custom_op`. Each `with_` gives a copy that has one more rule.
///
/// Rules run after the call has returned, so they must own what they capture, and get tensors only as arguments.
template <class Body, class Vjp = NoRule, class Jvp = NoRule, class Vmap = NoRule>
class CustomOp {
  template <class Part>
  using Shared = std::shared_ptr<const Part>;
  template <class Rule>
  static constexpr bool kGiven = !std::same_as<Rule, NoRule>;

 public:
  CustomOp(std::string name, Shared<Body> body, Shared<Vjp> vjp, Shared<Jvp> jvp, Shared<Vmap> vmap)
      : name_(std::move(name)),
        body_(std::move(body)),
        vjp_(std::move(vjp)),
        jvp_(std::move(jvp)),
        vmap_(std::move(vmap)) {}

  /// The name that `custom_op` was given.
  const std::string& name() const { return name_; }

  /// `rule(cotangent, result, args...)` gives the gradient of the one argument that holds tensors, or a tuple with one
  /// for each. An undefined tensor is zero.
  template <class Rule>
  [[nodiscard]] CustomOp<Body, Rule, Jvp, Vmap> with_vjp(Rule rule) const {
    return {name_, body_, std::make_shared<const Rule>(std::move(rule)), jvp_, vmap_};
  }

  /// `rule(tangents..., result, args...)`, with a tangent for each argument that holds tensors, gives the result's.
  template <class Rule>
  [[nodiscard]] CustomOp<Body, Vjp, Rule, Vmap> with_jvp(Rule rule) const {
    return {name_, body_, vjp_, std::make_shared<const Rule>(std::move(rule)), vmap_};
  }

  /// `rule(args...)` is the body for a batch: every tensor, of the arguments and the result, has the examples along
  /// dim 0. A shared one is a broadcast view, and the batches of nested `vmap`s come as one.
  template <class Rule = TensorFunction>
  [[nodiscard]] CustomOp<Body, Vjp, Jvp, Rule> with_vmap(Rule rule) const {
    return {name_, body_, vjp_, jvp_, std::make_shared<const Rule>(std::move(rule))};
  }

  template <class... Args>
  auto operator()(const Args&... args) const {
    return run<std::decay_t<const Args>...>(args...);
  }

 private:
  template <class... Args>
  static consteval bool can_run() {
    if constexpr (Callable<Body, const Args&...> && !Callable<const Body, const Args&...>) {
      static_assert(kNever<Body>, "lamina: the body of a custom operation cannot be mutable, since it can run again.");
    } else if constexpr (can_call<const Body, const Args&...>()) {
      constexpr bool kOnTrees = (Tree<Args> || ...) && Tree<ResultOf<const Body, const Args&...>>;
      static_assert(kOnTrees, "lamina: a custom operation must take and return tensors, or trees of them.");
      if constexpr (kOnTrees) return can_use_rules<ResultOf<const Body, const Args&...>, Args...>();
    }
    return false;
  }

  template <class Result, class... Args>
  static consteval bool can_use_rules() {
    using Call = CustomCall<Result, Args...>;
    if constexpr (kGiven<Vjp> && !Tree<typename RuleResult<Vjp, typename Call::VjpInputs>::type>) {
      static_assert(kNever<Vjp>,
                    "lamina: a vjp rule must take (cotangent, result, arguments...), and return the gradient of each "
                    "argument that holds tensors.");
    } else if constexpr (kGiven<Jvp> && !Tree<typename RuleResult<Jvp, typename Call::JvpInputs>::type>) {
      static_assert(kNever<Jvp>,
                    "lamina: a jvp rule must take (tangents..., result, arguments...), with a tangent for each "
                    "argument that holds tensors, and return the tangent of the result.");
    } else if constexpr (kGiven<Vmap> &&
                         !std::is_convertible_v<typename RuleResult<Vmap, typename Call::Inputs>::type, Result>) {
      static_assert(kNever<Vmap>, "lamina: a vmap rule must take and return the same types as the body.");
    } else {
      return true;
    }
    return false;
  }

  template <class... Args>
  auto run(const Args&... args) const {
    if constexpr (!can_run<Args...>()) {
      return Refused();
    } else {
      const std::tuple<Args...> arguments(args...);
      const auto call = std::make_shared<CustomCall<ResultOf<const Body, const Args&...>, Args...>>(arguments);
      UserRules rules{name_, [call, f = body_](const Tensors& x) { return call->evaluate(*f, x); }};
      if constexpr (kGiven<Vjp>) rules.vjp = [call, f = vjp_](const Tensors& x) { return call->vjp(*f, x); };
      if constexpr (kGiven<Jvp>) rules.jvp = [call, f = jvp_](const Tensors& x) { return call->jvp(*f, x); };
      if constexpr (kGiven<Vmap>) rules.vmap = [call, f = vmap_](const Tensors& x) { return call->evaluate(*f, x); };
      const Tensors results = apply_custom_op(std::move(rules), FlatTree::of(arguments));
      return tree_unflatten(call->result(), results);
    }
  }

  std::string name_;
  Shared<Body> body_;
  Shared<Vjp> vjp_;
  Shared<Jvp> jvp_;
  Shared<Vmap> vmap_;
};

/// An operation has the signature of its body.
template <class Body, class Vjp, class Jvp, class Vmap>
struct DeducedSignature<CustomOp<Body, Vjp, Jvp, Vmap>> : DeducedSignature<Body> {};

}  // namespace internal

/// `body` as one operation, to which `with_vjp`, `with_jvp` and `with_vmap` add rules. A missing rule is derived if
/// that can be done with lamina's operations, and is otherwise an error that names it. `name` is for messages.
template <class F = internal::TensorFunction>
auto custom_op(std::string name, F body) {
  return internal::CustomOp<F>(std::move(name), std::make_shared<const F>(std::move(body)), {}, {}, {});
}

}  // namespace lamina
