#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/ops/operand.h>

#include <optional>
#include <tuple>
#include <utility>
#include <vector>

/// Starts an operation that takes several steps. If any of its arguments holds halves, this calls the operation again
/// in float32 and returns that, rounded once. So no step in between can overflow or lose digits.
#define LAMINA_WIDEN_HALVES(operation, ...)        \
  if (::lamina::internal::holds_half(__VA_ARGS__)) \
  return ::lamina::internal::call_widened([](auto&... wide) { return operation(wide...); }, __VA_ARGS__)

namespace lamina::internal {

/// `x`, as float32 if it is a half.
inline Tensor widened(const Tensor& x) { return x.to(computing_dtype(x.dtype())); }

/// Calls `visit` with each defined tensor in an operation's argument or result.
template <class T, class Visit>
void visit_tensors(T& value, const Visit& visit) {
  if constexpr (std::same_as<T, Tensor>) {
    if (value.defined()) visit(value);
  } else if constexpr (std::same_as<T, Operand>) {
    visit_tensors(const_cast<Tensor&>(value.tensor()), visit);
  } else if constexpr (requires { value.has_value(); }) {
    if (value) visit_tensors(*value, visit);
  } else if constexpr (requires { value.shrink_to_fit(); }) {
    for (auto& item : value) visit_tensors(item, visit);
  } else if constexpr (requires { FieldAccess::fields(value); }) {
    FieldAccess::fields(value)([&](auto&... fields) { (visit_tensors(fields, visit), ...); });
  }
}

template <class... Arguments>
bool holds_half(const Arguments&... arguments) {
  bool found = false;
  // A struct lists its fields only for writing, but nothing is written.
  (visit_tensors(const_cast<Arguments&>(arguments), [&](const Tensor& x) { found |= is_half(x.dtype()); }), ...);
  return found;
}

template <class Operation, class... Arguments>
auto call_widened(const Operation& operation, Arguments... arguments) {
  DType of_scalars = kBool;
  DType of_others = kBool;
  const auto widen = [&](Tensor& x) {
    DType& widest = x.dim() == 0 ? of_scalars : of_others;
    widest = promote_types(widest, x.dtype());
    x = widened(x);
  };
  (visit_tensors(arguments, widen), ...);
  auto result = operation(arguments...);
  const DType common = is_inexact(of_others) ? of_others : of_scalars;
  visit_tensors(result, [&](Tensor& y) {
    if (is_half(common) && is_floating_point(y.dtype())) y = y.to(common);
  });
  return result;
}

}  // namespace lamina::internal
