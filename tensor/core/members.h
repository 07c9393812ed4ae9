#pragma once

#include <cstddef>
#include <utility>

namespace lamina::internal {

// C++20 cannot list a struct's members, but it can ask whether the struct can be initialised from so many stand-ins.

struct AnyMember {
  template <class T>
  operator T() const;
};

template <class T, class Member, size_t kCount>
inline constexpr bool kInitializable = []<size_t... kIndex>(std::index_sequence<kIndex...>) {
  return requires { T{(void(kIndex), Member())...}; };
}(std::make_index_sequence<kCount>());

}  // namespace lamina::internal
