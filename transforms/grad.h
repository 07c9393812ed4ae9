#pragma once

#include <lamina/transforms/call/positions.h>
#include <lamina/transforms/call/reverse_call.h>
#include <lamina/transforms/call/wrapped.h>

#include <optional>
#include <utility>

namespace lamina {
namespace internal {

template <class F, class Chosen, bool kWithValue>
class Differentiated {
 public:
  Differentiated(const char* name, F f) : name_(name), f_(std::move(f)) {}

  template <class... Args>
  auto operator()(Args&&... args) const {
    if constexpr (!Chosen::template can_differentiate<F, Args...>()) {
      return Refused();
    } else if constexpr (!std::same_as<ValuePart<ResultFor<F, Args...>>, Tensor>) {
      static_assert(kNever<F>,
                    "lamina: grad needs a function that returns one Tensor. Return WithAux{value, extras} to get more "
                    "back, or use vjp or jacrev.");
      return Refused();
    } else {
      Arguments<Args...> arguments(std::forward<Args>(args)...);
      std::optional<ResultFor<F, Args...>> result;
      run_grad(name_, arguments.trees(), Chosen::set(), mapped_rank(f_),
               [&] { return trees_of(result.emplace(arguments.call(f_))); });
      if constexpr (kWithValue) {
        return std::pair(std::move(result).value(), Chosen::pick(std::move(arguments)));
      } else {
        return with_aux_of(Chosen::pick(std::move(arguments)), std::move(result).value());
      }
    }
  }

 private:
  const char* name_;
  mutable F f_;
};

/// Catches `grad(f, 1)` and `grad(f, x)`, which other libraries accept.
struct NoArguments {
  NoArguments() = default;
  template <class T>
  NoArguments(const T& /*argument*/) {
    static_assert(kNever<T>,
                  "lamina: grad takes only a function. Write grad(f)(x), or grad<1>(f)(x, y) to choose the argument.");
  }
};

}  // namespace internal

/// The gradient of `f`, which returns a scalar, by argument 0. `grad<1>(f)` is by argument 1, and `grad<0, 2>(f)` gives
/// a tuple. A gradient has the type, shapes and dtypes of its argument.
///
/// If `f` is the result of `vmap`, this is the gradient of the sum over the examples. If `f` returns
/// `WithAux{value, aux}`, this returns `WithAux{gradient, aux}`.
template <int... kArguments, class F = internal::TensorFunction>
auto grad(F f, internal::NoArguments /*unused*/ = {}) {
  return internal::Differentiated<F, internal::Positions<kArguments...>, false>("grad", std::move(f));
}

/// Like `grad`, but returns the pair of what `f` returned and the gradient.
template <int... kArguments, class F = internal::TensorFunction>
auto value_and_grad(F f, internal::NoArguments /*unused*/ = {}) {
  return internal::Differentiated<F, internal::Positions<kArguments...>, true>("value_and_grad", std::move(f));
}

}  // namespace lamina
