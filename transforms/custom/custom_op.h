#pragma once

#include <lamina/tensor/schema/define.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/tree/tree.h>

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

/// `skeleton` with leaves from `next` on.
template <class T>
T with_leaves(T skeleton, const Tensor*& next) {
  const auto flat = FlatTree::of(skeleton);
  for (size_t leaf = 0; leaf < flat.size(); ++leaf) flat[leaf] = *next++;
  return skeleton;
}

template <class T>
T without_leaves(T tree) {
  return tree_map([](const Tensor& /*leaf*/) { return Tensor(); }, std::move(tree));
}

/// A tuple of the arguments that hold tensors.
template <class... Args>
auto only_trees(const std::tuple<Args...>& arguments) {
  const auto keep = []<class T>(const T& argument) {
    if constexpr (Tree<T>) {
      return std::make_tuple(argument);
    } else {
      return std::tuple();
    }
  };
  return std::apply([&](const auto&... argument) { return std::tuple_cat(keep(argument)...); }, arguments);
}

struct NoRule {};

}  // namespace internal

/// An operation with rules of its own, made by `custom_op`. Each `with_` gives a copy that has one more rule.
///
/// Rules run after the call has returned, so they must own what they capture, and get tensors only as arguments.
template <class Body, class Vjp = internal::NoRule, class Jvp = internal::NoRule, class Vmap = internal::NoRule>
class CustomOp {
 public:
  const std::string& name() const { return parts_->name; }

  /// `rule(cotangent, result, args...)` gives the gradient of the one argument that holds tensors, or a tuple with one
  /// for each. An undefined tensor is zero.
  template <class Rule>
  auto with_vjp(Rule rule) const {
    return CustomOp<Body, Rule, Jvp, Vmap>({name(), parts_->body, std::move(rule), parts_->jvp, parts_->vmap});
  }

  /// `rule(tangents..., result, args...)`, with a tangent for each argument that holds tensors, gives the result's.
  template <class Rule>
  auto with_jvp(Rule rule) const {
    return CustomOp<Body, Vjp, Rule, Vmap>({name(), parts_->body, parts_->vjp, std::move(rule), parts_->vmap});
  }

  /// `rule(args...)` is the body for a batch: every tensor, of the arguments and the result, has the examples along
  /// dim 0. A shared one is a broadcast view, and the batches of nested `vmap`s come as one.
  template <class Rule>
  auto with_vmap(Rule rule) const {
    return CustomOp<Body, Vjp, Jvp, Rule>({name(), parts_->body, parts_->vjp, parts_->jvp, std::move(rule)});
  }

  template <class... Args>
  auto operator()(const Args&... args) const {
    using Arguments = std::tuple<std::decay_t<const Args>...>;
    using Result = std::remove_cvref_t<std::invoke_result_t<const Body&, const Args&...>>;
    static_assert(internal::Tree<Arguments> && internal::Tree<Result>,
                  "lamina: a custom operation must take and return tensors, or trees of them.");
    const Arguments arguments(args...);
    const auto call = std::make_shared<Call<Arguments, Result>>(parts_, internal::without_leaves(arguments));
    const internal::Tensors results = internal::apply_custom_op(rules_for(call), internal::FlatTree::of(arguments));
    const Tensor* next = results.data();
    return internal::with_leaves(call->result.value(), next);
  }

 private:
  template <class, class, class, class>
  friend class CustomOp;
  template <class F>
  friend CustomOp<F> custom_op(std::string name, F body);

  struct Parts {
    std::string name;
    Body body;
    Vjp vjp;
    Jvp jvp;
    Vmap vmap;
  };

  /// The trees of one call without their tensors, which the rules are given back.
  template <class Arguments, class Result>
  struct Call {
    Call(std::shared_ptr<const Parts> parts, Arguments arguments)
        : parts(std::move(parts)), arguments(std::move(arguments)) {}

    template <class F>
    internal::Tensors evaluate(const F& f, const internal::Tensors& leaves) {
      const Tensor* next = leaves.data();
      const Result value = std::apply(f, internal::with_leaves(arguments, next));
      if (!result) result.emplace(internal::without_leaves(value));
      return tree_leaves(value);
    }

    /// `rule(directions..., result, args...)`.
    template <class Rule, class Directions>
    internal::Tensors differentiate(const Rule& rule, Directions directions, const internal::Tensors& leaves) const {
      const Tensor* next = leaves.data();
      const auto all = std::tuple_cat(std::move(directions), std::make_tuple(result.value()), arguments);
      return tree_leaves(std::apply(rule, internal::with_leaves(all, next)));
    }

    std::shared_ptr<const Parts> parts;
    Arguments arguments;
    std::optional<Result> result;
  };

  explicit CustomOp(Parts parts) : parts_(std::make_shared<const Parts>(std::move(parts))) {}

  template <class SharedCall>
  internal::UserRules rules_for(const SharedCall& call) const {
    using internal::NoRule, internal::Tensors;
    internal::UserRules rules{name()};
    rules.body = [call](const Tensors& x) { return call->evaluate(call->parts->body, x); };
    if constexpr (!std::same_as<Vmap, NoRule>) {
      rules.vmap = [call](const Tensors& x) { return call->evaluate(call->parts->vmap, x); };
    }
    if constexpr (!std::same_as<Vjp, NoRule>) {
      rules.vjp = [call](const Tensors& x) {
        return call->differentiate(call->parts->vjp, std::make_tuple(call->result.value()), x);
      };
    }
    if constexpr (!std::same_as<Jvp, NoRule>) {
      rules.jvp = [call](const Tensors& x) {
        return call->differentiate(call->parts->jvp, internal::only_trees(call->arguments), x);
      };
    }
    return rules;
  }

  std::shared_ptr<const Parts> parts_;
};

/// An operation has the signature of its body.
template <class Body, class Vjp, class Jvp, class Vmap>
struct internal::DeducedSignature<CustomOp<Body, Vjp, Jvp, Vmap>> : DeducedSignature<Body> {};

/// `body` as one operation, to which `with_vjp`, `with_jvp` and `with_vmap` add rules. A missing rule is derived if
/// that can be done with lamina's operations, and is otherwise an error that names it. `name` is for messages.
template <class F>
CustomOp<F> custom_op(std::string name, F body) {
  return CustomOp<F>({std::move(name), std::move(body), {}, {}, {}});
}

}  // namespace lamina
