#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/tree/tree.h>
#include <lamina/transforms/tree/with_aux.h>

#include <tuple>

namespace lamina {

/// The options of `gradcheck` and `gradgradcheck`. The tolerances are those of `allclose`.
struct GradcheckOptions {
  double eps = 1e-6;  ///< The step of the differences.
  double rtol = 1e-3;
  double atol = 1e-5;
  bool raise_exception = true;  ///< Whether a mismatch throws an `Error` that locates it, or just gives false.
};

namespace internal {

using FlatFunction = absl::FunctionRef<Tensors(const Tensors&)>;

bool check_derivatives(int order, FlatFunction f, const Tensors& inputs, const GradcheckOptions& options);

template <class F, class... Args>
bool check_derivatives_of(int order, F& f, const std::tuple<Args...>& inputs, const GradcheckOptions& options) {
  if constexpr (!(contains_tensor<Args>() || ...)) {
    static_assert(kNever<F>, "lamina: gradcheck needs a tensor, a tree, or a tuple of arguments.");
  } else if constexpr (can_call<F, const Args&...>()) {
    constexpr bool kReturnsTensors = contains_tensor<ValuePart<ResultOf<F, const Args&...>>>();
    static_assert(kReturnsTensors, "lamina: gradcheck needs a function that returns tensors.");
    if constexpr (kReturnsTensors) {
      const auto on_leaves = [&](const Tensors& leaves) {
        const auto moved = tree_unflatten(inputs, leaves);
        const auto result = std::apply(f, moved);
        return tree_leaves(value_part(result));
      };
      return check_derivatives(order, on_leaves, tree_leaves(inputs), options);
    }
  }
  return false;
}

template <class F, class Input>
bool check_derivatives_of(int order, F& f, const Input& input, const GradcheckOptions& options) {
  return check_derivatives_of(order, f, std::tuple<Input>(input), options);
}

}  // namespace internal

/// Whether the Jacobian of `f`, in both modes, matches central differences. `inputs` is the one argument, or a tuple of
/// them. Its floating tensors must be float64, and the others are held constant.
template <class F = internal::TensorFunction, class Inputs>
bool gradcheck(F f, const Inputs& inputs, const GradcheckOptions& options = {}) {
  return internal::check_derivatives_of(1, f, inputs, options);
}

/// `gradcheck` of the vjp and the jvp of `f` along fixed random directions, which covers all four second-order modes.
template <class F = internal::TensorFunction, class Inputs>
bool gradgradcheck(F f, const Inputs& inputs, const GradcheckOptions& options = {}) {
  return internal::check_derivatives_of(2, f, inputs, options);
}

}  // namespace lamina
