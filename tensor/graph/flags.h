#pragma once

#include <lamina/tensor/core/tensor.h>
#include <functional>

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

// Lists with an entry for each operand or result.
namespace lamina::internal {

/// A yes or no for each operand or result.
using Flags = std::vector<bool>;

/// Whether `test` holds for each of `items`.
template <class Items, class Test>
Flags flags_of(const Items& items, const Test& test) {
  Flags flags;
  for (const auto& item : items) flags.push_back(std::invoke(test, item));
  return flags;
}

inline Flags defined_among(std::span<const Tensor> tensors) { return flags_of(tensors, &Tensor::defined); }

inline int count_of(const Flags& flags) { return static_cast<int>(std::ranges::count(flags, true)); }

/// `flags`, with a yes wherever `more` has one. `more` may be shorter.
inline Flags united(Flags flags, const Flags& more) {
  for (size_t i = 0; i < more.size(); ++i) flags[i] = flags[i] || more[i];
  return flags;
}

/// The `items` whose flag is set.
template <class Items>
Items chosen(const Items& items, const Flags& flags) {
  Items some;
  for (size_t i = 0; i < flags.size(); ++i) {
    if (flags[i]) some.push_back(items[i]);
  }
  return some;
}

/// `some` in the places that `has` lists, and undefined tensors in the others.
inline Tensors spread_out(Tensors some, const Flags& has) {
  Tensors all;
  for (auto next = some.begin(); const bool is_given : has) all.push_back(is_given ? std::move(*next++) : Tensor());
  return all;
}

/// `count` of `items` from `first`, or all the rest.
template <class Items>
Items sublist(const Items& items, size_t first, std::optional<size_t> count = {}) {
  return Items(items.begin() + first, count ? items.begin() + first + *count : items.end());
}

template <class Items>
Items concatenated(Items items, const std::type_identity_t<Items>& more) {
  for (const auto& item : more) items.push_back(item);
  return items;
}

}  // namespace lamina::internal
