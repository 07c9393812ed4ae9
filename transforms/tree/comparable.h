#pragma once

#include <lamina/transforms/tree/plain_fields.h>
#include <concepts>
#include <functional>

// Which of a function's arguments can be checked against an example.
namespace lamina::internal {

/// Whether the spelling of a `T` tells it from every other. A pointer's does not, since what it points to can change.
template <class T, class... Outer>
consteval bool has_whole_spelling() {
  constexpr bool kIsSpelled = std::same_as<T, Tensor> || std::is_empty_v<T> || AnyNumber<T> || std::is_enum_v<T> ||
                              OptionTag<T> || std::same_as<T, Dim> || std::same_as<T, Scalar> ||
                              std::same_as<T, Operand> || std::same_as<T, const char*> ||
                              std::is_function_v<std::remove_pointer_t<T>>;
  if constexpr (kIsSpelled || (std::same_as<T, Outer> || ...)) {
    return true;
  } else if constexpr (kIsInstance<T, Fixed>) {
    return FunctionObject<typename T::value_type> || has_whole_spelling<typename T::value_type>();
  } else if constexpr (Struct<T> || Tuple<T> || Optional<T> || Map<T>) {
    return []<class... Child>(Types<Child...>) {
      return (has_whole_spelling<std::remove_cvref_t<Child>, T, Outer...>() && ...);
    }(child_types<T>());
  } else if constexpr (Container<T>) {
    return has_whole_spelling<std::ranges::range_value_t<const T>, T, Outer...>();
  }
  return false;
}

/// A value that is compared with a copy, by its own `==`.
template <class T>
concept ComparedByCopy = !has_whole_spelling<T>() && !contains_tensor<T>() && !Pointer<T> && !Container<T> &&
                         std::copy_constructible<T> && std::is_class_v<T> && !Tuple<T> && !Optional<T> &&
                         !kIsInstance<T, std::reference_wrapper> && std::equality_comparable<T>;

}  // namespace lamina::internal
