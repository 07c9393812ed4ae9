#pragma once

#include <tuple>

/// Makes a struct a tree, which transforms can take, return and differentiate by. List every data member:
///
///     struct Layer {
///       Tensor weight, bias;
///       LAMINA_FIELDS(weight, bias);
///     };
#define LAMINA_FIELDS(...)                                                      \
  auto lamina_fields() {                                                        \
    return [this](auto lamina_visitor) { return lamina_visitor(__VA_ARGS__); }; \
  }                                                                             \
  static constexpr const char* lamina_field_names() { return #__VA_ARGS__; }

namespace lamina::internal {

/// A tuple of references to the fields. The macro leaves this until it is needed, since instantiating a tuple for every
/// options struct would add a second to each user's build.
template <class T>
auto fields_of(T& value) {
  return value.lamina_fields()([](auto&... fields) { return std::tie(fields...); });
}

}  // namespace lamina::internal
