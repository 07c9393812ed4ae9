#pragma once

#include <absl/functional/function_ref.h>
#include <lamina/transforms/call/positions.h>
#include <lamina/transforms/call/reverse_call.h>
#include <lamina/transforms/tree/tree.h>

#include <optional>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace lamina {

/// The options of `jacrev`, `jacfwd` and `hessian`.
struct JacobianOptions {
  /// How many rows (for `jacrev`) or columns to compute at once, to bound the memory in use. By default, all.
  std::optional<int64_t> chunk_size{};
};

namespace internal {

/// Runs `body`, and gives a block for each leaf of its value and, within that, each leaf of the `differentiated`
/// arguments.
using JacobianMode = TensorList(const JacobianOptions& options, std::span<const FlatTree> arguments,
                                ArgumentSet differentiated, absl::FunctionRef<ResultTrees()> body);
JacobianMode blocks_by_rows;
JacobianMode blocks_by_columns;

/// `result` with each leaf replaced by `next_row()`, the derivative of that leaf by the arguments.
template <class Result, class NextRow>
auto arrange_blocks(const Result& result, const NextRow& next_row) {
  const auto arrange = [&](const auto& part) { return arrange_blocks(part, next_row); };
  if constexpr (std::same_as<Result, Tensor>) {
    return next_row();
  } else if constexpr (!Tree<Result>) {
    return result;
  } else if constexpr (std::same_as<decltype(next_row()), Tensor>) {
    return tree_map([&](const Tensor& /*leaf*/) { return next_row(); }, result);
  } else if constexpr (kIsInstance<Result, std::vector>) {
    std::vector<decltype(arrange(result[0]))> parts;
    parts.reserve(result.size());
    for (const auto& part : result) parts.push_back(arrange(part));
    return parts;
  } else if constexpr (kIsInstance<Result, std::pair>) {
    return std::pair{arrange(result.first), arrange(result.second)};
  } else if constexpr (kIsArray<Result>) {
    return std::apply(
        [&](const auto&... part) {
          return std::array<decltype(arrange(result[0])), sizeof...(part)>{arrange(part)...};
        },
        result);
  } else if constexpr (Tuple<Result>) {
    return std::apply([&](const auto&... part) { return std::tuple<decltype(arrange(part))...>{arrange(part)...}; },
                      result);
  } else {
    static_assert(kNever<Result>,
                  "lamina: no type can hold the Jacobian of a struct, map or optional by anything but one tensor. Use "
                  "ravel(tree), which gives a vector and its inverse.");
    return Refused();
  }
}

template <class F, class Chosen, JacobianMode* kMode>
class Jacobian {
 public:
  Jacobian(F f, JacobianOptions options) : f_(std::move(f)), options_(options) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    if constexpr (!Chosen::template can_differentiate<F, Args...>()) {
      return Refused();
    } else {
      Arguments<Args...> arguments(std::forward<Args>(args)...);
      std::optional<ResultFor<F, Args...>> result;
      TensorList blocks = kMode(options_, arguments.trees(), Chosen::set(),
                                [&] { return trees_of(result.emplace(arguments.call(f_, /*last=*/false))); });
      Tensor* next = blocks.begin();
      auto jacobian = arrange_blocks(value_part(result.value()), [&] {
        next = move_to_arguments(next, arguments.trees(), Chosen::set());
        return Chosen::pick(arguments);
      });
      return with_aux_of(std::move(jacobian), std::move(result).value());
    }
  }

 private:
  mutable F f_;
  JacobianOptions options_;
};

}  // namespace internal

/// The Jacobian of `f` in reverse mode, which suits few results. Argument numbers and `WithAux` work as for `grad`.
///
/// A block has the shape of its result and then of its argument, and the argument's dtype. The whole has the argument's
/// type if the result is a tensor, and the result's if the argument is one; tuples and vectors nest, result outermost.
template <int... kArguments, class F = internal::TensorFunction>
auto jacrev(F f, JacobianOptions options = {}) {
  return internal::Jacobian<F, internal::Positions<kArguments...>, internal::blocks_by_rows>(std::move(f), options);
}

/// The same Jacobian in forward mode, which suits few inputs. All columns see the random numbers that one
/// call of `f` would draw.
template <int... kArguments, class F = internal::TensorFunction>
auto jacfwd(F f, JacobianOptions options = {}) {
  return internal::Jacobian<F, internal::Positions<kArguments...>, internal::blocks_by_columns>(std::move(f), options);
}

/// `jacfwd(jacrev(f))`. Unlike `grad`, it never sums over the examples of a `vmap`.
template <int... kArguments, class F = internal::TensorFunction>
auto hessian(F f, JacobianOptions options = {}) {
  return jacfwd<kArguments...>(jacrev<kArguments...>(std::move(f), options), options);
}

}  // namespace lamina
