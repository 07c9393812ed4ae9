#pragma once

#include <lamina/transforms/misuse.h>
#include <lamina/transforms/tree/plain_fields.h>

// A derivative has the type of its tree, and only its tensors are replaced. A floating field, or a pointer to a tensor,
// would keep its value and pass for a derivative.
namespace lamina::internal {

template <class T>
consteval bool is_complete_and_contains_tensor() {
  if constexpr (std::is_class_v<T> && requires { sizeof(T); }) {
    return contains_tensor<T>();
  } else {
    return false;
  }
}

template <class T, int kDepth = 8>
consteval bool could_pass_for_derivative();

template <int kDepth>
struct HarmlessMember {
  template <class T>
    requires(!could_pass_for_derivative<T, kDepth>())
  operator T() const;
  template <class T>
    requires(could_pass_for_derivative<T, kDepth>())
  operator T() const = delete;
};

template <class T, int kDepth>
consteval bool could_pass_for_derivative() {
  using Plain = std::remove_cv_t<std::remove_all_extents_t<std::remove_reference_t<T>>>;
  if constexpr (std::floating_point<Plain> || std::same_as<Plain, Scalar>) {
    return true;
  } else if constexpr (kDepth == 0 || kIsInstance<Plain, Fixed>) {
    return false;
  } else if constexpr (std::is_pointer_v<Plain>) {
    return is_complete_and_contains_tensor<std::remove_pointer_t<Plain>>();
  } else if constexpr (Pointer<Plain>) {
    return is_complete_and_contains_tensor<typename Plain::element_type>();
  } else if constexpr (Struct<Plain> || Tuple<Plain> || Map<Plain>) {
    return []<class... Child>(Types<Child...>) {
      return (could_pass_for_derivative<Child, kDepth - 1>() || ...);
    }(child_types<Plain>());
  } else if constexpr (requires { typename Plain::value_type; }) {
    return could_pass_for_derivative<typename Plain::value_type, kDepth - 1>();
  } else if constexpr (std::is_aggregate_v<Plain>) {
    return some_member_refuses<Plain, HarmlessMember<kDepth - 1>>();
  }
  return false;
}

template <class... Trees>
consteval bool can_hold_derivatives() {
  constexpr bool kMisleads = (could_pass_for_derivative<Trees>() || ...);
  static_assert(!kMisleads,
                "lamina: a differentiated tree has a floating field or a pointer to a tensor, which would get no "
                "derivative. Make it a Tensor, or mark it as a constant: Fixed<double>.");
  return !kMisleads;
}

}  // namespace lamina::internal
