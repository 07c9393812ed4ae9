#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/arguments.h>
#include <lamina/transforms/tree/tree.h>

#include <tuple>
#include <vector>

namespace lamina {

struct GradcheckOptions {
  double eps = 1e-6;  ///< The step of the differences.
  double atol = 1e-5;
  double rtol = 1e-3;
  bool raise_exception = true;  ///< Whether a mismatch throws an `Error` that locates it, or just gives false.
};

namespace internal {

using FlatFunction = absl::FunctionRef<std::vector<Tensor>(const std::vector<Tensor>&)>;

bool check_derivatives(int order, FlatFunction f, const std::vector<Tensor>& inputs, const GradcheckOptions& options);

template <class F, class Inputs>
bool check_derivatives_of(int order, F& f, const Inputs& inputs, const GradcheckOptions& options) {
  static_assert(Tree<Inputs>, "lamina: gradcheck needs a tensor, a tree, or a tuple of arguments.");
  const auto on_leaves = [&](const std::vector<Tensor>& leaves) {
    auto next = leaves.begin();
    const Inputs moved = tree_map([&](const Tensor& /*leaf*/) { return *next++; }, inputs);
    const auto value_leaves = [](const auto& result) { return tree_leaves(value_part(result)); };
    if constexpr (kIsInstance<Inputs, std::tuple>) {
      return value_leaves(std::apply(f, moved));
    } else {
      return value_leaves(f(moved));
    }
  };
  return check_derivatives(order, on_leaves, tree_leaves(inputs), options);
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
