#pragma once

#include <lamina/transforms/call/positions.h>
#include <lamina/transforms/call/reverse_call.h>

#include <memory>
#include <optional>
#include <tuple>
#include <utility>

namespace lamina {
namespace internal {

/// Maps a cotangent of type `Value` to `Gradients`.
template <class Value, class Gradients>
class Pullback {
 public:
  /// The two trees give only the structure.
  Pullback(std::shared_ptr<const ReverseCall> reverse_call, const Value& value, Gradients gradients)
      : reverse_call_(std::move(reverse_call)), value_(without_leaves(value)), gradients_(std::move(gradients)) {}

  Gradients operator()(const Value& cotangent) const {
    const auto seeds = FlatTree::of(cotangent);
    seeds.check_same_structure("vjp", "the cotangent", FlatTree::of(value_), "the result");
    Gradients gradients = gradients_;
    pull_back(*reverse_call_, seeds, FlatTree::of(gradients));
    return gradients;
  }

 private:
  std::shared_ptr<const ReverseCall> reverse_call_;
  Value value_;
  Gradients gradients_;
};

template <class F, size_t... kIndex, class... Args>
auto vjp_of_all(F& f, std::index_sequence<kIndex...> /*indices*/, Args&&... args) {
  using All = Positions<kIndex...>;
  if constexpr (!All::template can_differentiate<F, Args...>()) {
    return Refused();
  } else {
    Arguments<Args...> arguments(std::forward<Args>(args)...);
    std::optional<ResultFor<F, Args...>> result;
    auto reverse_call =
        record("vjp", arguments.trees(), All::set(), [&] { return trees_of(result.emplace(arguments.call(f))); });
    Pullback pullback(std::move(reverse_call), value_part(result.value()),
                      std::make_tuple(arguments.template get<kIndex>()...));
    return std::pair(std::move(result).value(), std::move(pullback));
  }
}

}  // namespace internal

/// Reverse mode: `auto [y, pullback] = vjp(f, x...)`. The pullback maps a cotangent of `y` to a tuple with a gradient
/// for each `x`, and can be called again. If `y` is a `WithAux`, the cotangent is for its value alone.
template <class F = internal::TensorFunction, class... Args>
auto vjp(F f, Args&&... args) {
  return internal::vjp_of_all(f, std::index_sequence_for<Args...>(), std::forward<Args>(args)...);
}

}  // namespace lamina
