#pragma once

#include <lamina/tensor/core/dtype.h>

#include <concepts>
#include <utility>

namespace lamina {

/// Marks a field of a tree as a constant, by which nothing is differentiated. A gradient holds a copy of it:
///
///     struct Norm {
///       Tensor scale;
///       Fixed<double> eps = 1e-5;
///       LAMINA_FIELDS(scale, eps);
///     };
///
/// It converts to and from a `T`, and `*` and `->` reach that.
template <class T>
class Fixed {
 public:
  using value_type = T;

  Fixed() = default;
  Fixed(T value) : value_(std::move(value)) {}
  template <class From>
    requires(std::convertible_to<From, T> && !std::same_as<From, Fixed>)
  Fixed(From value) : value_(static_cast<T>(std::move(value))) {}

  operator const T&() const { return value_; }
  T& operator*() { return value_; }
  const T& operator*() const { return value_; }
  T* operator->() { return &value_; }
  const T* operator->() const { return &value_; }

  template <class... Args>
    requires std::invocable<const T&, Args...>
  decltype(auto) operator()(Args&&... args) const {
    return value_(std::forward<Args>(args)...);
  }

 private:
  T value_{};
};

// Without these, two fixed numbers could as well be converted to the operands of a tensor operation.
#define LAMINA_FIXED_OPERATOR(op)                          \
  template <internal::Number A, internal::Number B>        \
  auto operator op(const Fixed<A>& a, const Fixed<B>& b) { \
    return *a op * b;                                      \
  }
LAMINA_FIXED_OPERATOR(+)
LAMINA_FIXED_OPERATOR(-)
LAMINA_FIXED_OPERATOR(*)
LAMINA_FIXED_OPERATOR(/)
LAMINA_FIXED_OPERATOR(<)
LAMINA_FIXED_OPERATOR(<=)
LAMINA_FIXED_OPERATOR(>)
LAMINA_FIXED_OPERATOR(>=)
#undef LAMINA_FIXED_OPERATOR

}  // namespace lamina
