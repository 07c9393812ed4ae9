#pragma once

#include <tuple>

/// Makes a struct or class a tree, which transforms can take, return and differentiate by. List every data member:
///
///     struct Layer {
///       Tensor weight, bias;
///       LAMINA_FIELDS(weight, bias);
///     };
#define LAMINA_FIELDS(...)                                                      \
  friend struct ::lamina::internal::FieldAccess;                                \
  auto lamina_fields() {                                                        \
    return [this](auto lamina_visitor) { return lamina_visitor(__VA_ARGS__); }; \
  }                                                                             \
  static constexpr const char* lamina_field_names() { return #__VA_ARGS__; }

namespace lamina::internal {

/// Reaches what the macro declares, even in the private part of a class.
struct FieldAccess {
  template <class T>
  static auto fields(T& value) -> decltype(value.lamina_fields()) {
    return value.lamina_fields();
  }
  template <class T>
  static constexpr const char* names() {
    return T::lamina_field_names();
  }
};

/// A tuple of references to the fields. The macro leaves this until it is needed, since instantiating a tuple for every
/// options struct would add a second to each user's build.
template <class T>
auto fields_of(T& value) {
  return FieldAccess::fields(value)([](auto&... fields) { return std::tie(fields...); });
}

}  // namespace lamina::internal
