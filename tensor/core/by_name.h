#pragma once

#include <concepts>

namespace lamina::internal {

/// Leads an options struct whose first option is a `First`, where bare numbers would look like something else:
/// `normalize(x, {0})` like a dim, `conv2d(x, w, b, {2, 2})` like a stride, `vmap(f, {0, 1})` like two `in_dims`.
template <class First>
struct ByName {
  ByName() = default;
  template <std::convertible_to<First> T>
  ByName(T /*value*/) {
    static_assert(sizeof(T) == 0, "lamina: name each option, as in {.stride = 2} or {.in_dims = {kUnmapped, 0}}.");
  }
};

}  // namespace lamina::internal

#define LAMINA_BY_NAME(First) [[no_unique_address]] ::lamina::internal::ByName<First> lamina_by_name = {}
