#pragma once

#include <lamina/tensor/core/fields.h>
#include <lamina/tensor/core/tensor.h>
#include <lamina/tensor/ops/operand.h>

#include <lamina/tensor/core/members.h>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

// Which types are trees, and which only look like them.
namespace lamina::internal {

template <class T, template <class...> class Template>
inline constexpr bool kIsInstance = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsInstance<Template<Args...>, Template> = true;

template <class T>
inline constexpr bool kIsArray = false;
template <class T, size_t N>
inline constexpr bool kIsArray<std::array<T, N>> = true;

template <class T>
concept Struct = requires(T& node) { FieldAccess::fields(node); };
template <class T>
concept Tuple = kIsInstance<T, std::tuple> || kIsInstance<T, std::pair>;
template <class T>
concept Sequence = kIsInstance<T, std::vector> || kIsArray<T>;
template <class T>
concept Optional = kIsInstance<T, std::optional>;
template <class T>
concept Map = requires(T& node, typename T::key_type key) {
  typename T::mapped_type;
  node.at(key);
};

template <class... T>
struct Types {};

template <template <class...> class Template, class... Args>
Types<Args...> arguments_of(const Template<Args...>*);

/// The types of a node's children.
template <class T>
consteval auto child_types() {
  if constexpr (Struct<T>) {
    return decltype(arguments_of(std::add_pointer_t<decltype(fields_of(std::declval<T&>()))>()))();
  } else if constexpr (Tuple<T>) {
    return decltype(arguments_of(std::add_pointer_t<T>()))();
  } else if constexpr (Sequence<T> || Optional<T>) {
    return Types<typename T::value_type>();
  } else if constexpr (Map<T>) {
    return Types<typename T::mapped_type>();
  } else if constexpr (std::same_as<T, Operand>) {
    return Types<Tensor>();
  } else {
    return Types<>();
  }
}

/// `Outer` holds the enclosing types, at which a recursive struct stops.
template <class T, class... Outer>
consteval bool has_leaves() {
  if constexpr (std::same_as<T, Tensor> || (std::same_as<T, Outer> || ...)) {
    return std::same_as<T, Tensor>;
  } else {
    return []<class... Child>(Types<Child...>) {
      return (has_leaves<std::remove_cvref_t<Child>, T, Outer...>() || ...);
    }(child_types<T>());
  }
}

/// A tensor, or a container or `LAMINA_FIELDS` struct that can hold one.
template <class T>
concept Tree = has_leaves<std::remove_cvref_t<T>>();

template <class T, int kDepth = 6>
consteval bool contains_tensor();

template <int kDepth>
struct MemberWithoutTensor {
  template <class T>
    requires(!contains_tensor<T, kDepth>())
  operator T() const;
  template <class T>
    requires(contains_tensor<T, kDepth>())
  operator T() const = delete;
};

/// Whether some member of an aggregate cannot be initialised from a `StandIn`.
template <class T, class StandIn, size_t kCount = 1>
consteval bool some_member_refuses() {
  constexpr size_t kMostMembers = 64;
  if constexpr (kCount > kMostMembers ||
                (kInitializable<T, AnyMember, kCount - 1> && !kInitializable<T, AnyMember, kCount>)) {
    return false;
  } else if constexpr (kInitializable<T, AnyMember, kCount> && !kInitializable<T, StandIn, kCount>) {
    return true;
  } else {
    return some_member_refuses<T, StandIn, kCount + 1>();
  }
}

/// Whether a `T` has a tensor anywhere that the compiler can look, tree or not.
template <class T, int kDepth>
consteval bool contains_tensor() {
  using Plain = std::remove_cv_t<std::remove_all_extents_t<std::remove_reference_t<T>>>;
  if constexpr (Tree<Plain> || kDepth == 0 || !std::is_class_v<Plain>) {
    return Tree<Plain>;
  } else if constexpr (requires { typename Plain::value_type; }) {
    return contains_tensor<typename Plain::value_type, kDepth - 1>();
  } else if constexpr (Tuple<Plain> || kIsInstance<Plain, std::reference_wrapper> ||
                       requires(Plain variant) { variant.valueless_by_exception(); }) {
    return []<class... Item>(Types<Item...>) {
      return (contains_tensor<Item, kDepth - 1>() || ...);
    }(decltype(arguments_of(std::add_pointer_t<Plain>()))());
  } else if constexpr (std::is_aggregate_v<Plain>) {
    return some_member_refuses<Plain, MemberWithoutTensor<kDepth - 1>>();
  } else {
    return false;
  }
}

/// Entry `index` of a list such as "w1, b1".
constexpr std::string_view field_name(const char* names, size_t index) {
  for (; index > 0; ++names) {
    if (*names == ',') --index;
  }
  while (*names == ' ') ++names;
  size_t length = 0;
  while (names[length] != '\0' && names[length] != ',' && names[length] != ' ') ++length;
  return {names, length};
}

template <class T>
inline constexpr size_t kElementCount = 1;
template <class T, size_t N>
inline constexpr size_t kElementCount<T[N]> = N * kElementCount<T>;

template <Struct T>
consteval bool lists_every_member() {
  return []<class... Field>(Types<Field&...>) {
    for (size_t i = 0; i < sizeof...(Field); ++i) {
      for (size_t j = 0; j < i; ++j) {
        if (field_name(FieldAccess::names<T>(), i) == field_name(FieldAccess::names<T>(), j)) return false;
      }
    }
    // A built-in array takes an initialiser for each element. The size catches members of a base, which take one in
    // all, and is the only clue to those of a class with constructors.
    constexpr size_t kInitializers = (kElementCount<Field> + ... + 0);
    constexpr size_t kPaddedSize = (((sizeof(Field) + alignof(T) - 1) / alignof(T) * alignof(T)) + ... + 0);
    constexpr size_t kVirtualTable = std::is_polymorphic_v<T> ? alignof(T) : 0;
    if constexpr (std::is_aggregate_v<T>) {
      if (kInitializable<T, AnyMember, kInitializers + 1>) return false;
    }
    return sizeof(T) <= kPaddedSize + kVirtualTable;
  }(child_types<T>());
}

/// A tuple such as `std::tie` makes, through which a transform would change its caller's tensors.
template <class T>
consteval bool refers_to_trees() {
  return []<class... Child>(Types<Child...>) {
    return Tuple<T> && ((std::is_reference_v<Child> && Tree<Child>) || ...);
  }(child_types<T>());
}

}  // namespace lamina::internal
