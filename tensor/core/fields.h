#pragma once

#include <tuple>

/// Makes a struct a tree, which transforms can take, return and differentiate by. List every data member:
///
///     struct Layer {
///       Tensor weight, bias;
///       LAMINA_FIELDS(weight, bias);
///     };
#define LAMINA_FIELDS(...)                                 \
  auto lamina_fields() { return ::std::tie(__VA_ARGS__); } \
  static constexpr const char* lamina_field_names() { return #__VA_ARGS__; }
