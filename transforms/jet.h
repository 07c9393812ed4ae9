#pragma once

#include <lamina/transforms/grad.h>

#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace lamina {
namespace internal {

/// Runs `body` with `x` moving as `series` says. For each order, it returns a derivative for each leaf of the value.
std::vector<TensorList> run_jet(const FlatTree& x, std::span<const FlatTree> series,
                                absl::FunctionRef<ResultTrees()> body);

/// The Laplacian by `x` of each leaf of the value of `body`.
TensorList run_laplacian(const FlatTree& x, absl::FunctionRef<ResultTrees()> body);

template <class F>
class Laplacian {
 public:
  explicit Laplacian(F f) : f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    if constexpr (!Positions<0>::can_differentiate<F, Args...>()) {
      return Refused();
    } else {
      Arguments<Args...> arguments(std::forward<Args>(args)...);
      std::optional<ResultFor<F, Args...>> result;
      const TensorList leaves =
          run_laplacian(arguments.trees()[0], [&] { return trees_of(result.emplace(arguments.call(f_))); });
      auto curvature = value_part(result.value());
      FlatTree::of(curvature).assign(leaves);
      return with_aux_of(std::move(curvature), std::move(result).value());
    }
  }

 private:
  mutable F f_;
};

}  // namespace internal

/// Taylor mode: `auto [y, terms] = jet(f, x, {dx, ddx, dddx})`. If `series[k]` is the derivative of order k + 1 of `x`
/// by time, `terms[k]` is that of `y`. The cost grows with about the square of the order. Any `rest` are passed on.
template <class F = internal::TensorFunction, class T, class... Rest>
auto jet(F f, const T& x, const std::vector<std::type_identity_t<T>>& series, Rest&&... rest) {
  if constexpr (!internal::Positions<0>::can_differentiate<F, const T&, Rest...>()) {
    return internal::Refused();
  } else {
    std::vector<internal::FlatTree> motion;
    motion.reserve(series.size());
    for (const T& derivative : series) motion.push_back(internal::FlatTree::of(derivative));
    internal::Arguments<const T&, Rest...> arguments(x, std::forward<Rest>(rest)...);
    std::optional<internal::ResultFor<F, const T&, Rest...>> result;
    const auto leaves = internal::run_jet(arguments.trees()[0], motion,
                                          [&] { return internal::trees_of(result.emplace(arguments.call(f))); });
    std::vector terms(leaves.size(), internal::value_part(result.value()));
    for (size_t k = 0; k < terms.size(); ++k) internal::FlatTree::of(terms[k]).assign(leaves[k]);
    return std::pair(std::move(result).value(), std::move(terms));
  }
}

/// The sum of the second derivatives of `f` by each element of its first argument, for each element of its result. It
/// takes one forward pass, and no Hessian.
template <class F = internal::TensorFunction>
auto laplacian(F f) {
  return internal::Laplacian<F>(std::move(f));
}

}  // namespace lamina
