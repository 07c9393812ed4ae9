#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <string>
#include <type_traits>

// Trees that are to be merged example by example, or stacked. Only their tensors can differ.
namespace lamina::internal {

/// Appends the numbers and strings in a tree.
template <class T>
void append_extras(T& node, std::string& bytes) {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    const auto widened = std::conditional_t<std::floating_point<T>, double, Plain>(node);
    bytes.append(reinterpret_cast<const char*>(&widened), sizeof(widened));
  } else if constexpr (Tuple<Plain>) {
    std::apply([&](auto&... part) { (append_extras(part, bytes), ...); }, node);
  } else if constexpr (Struct<Plain> || Optional<Plain> || Map<Plain>) {
    bytes += '(';
    for_each_child(const_cast<Plain&>(node), [&](const auto& /*key*/, auto& child) { append_extras(child, bytes); });
  } else if constexpr (Sequence<Plain> || std::same_as<Plain, std::string>) {
    bytes += '[';
    for (const typename T::value_type& item : node) append_extras(item, bytes);
  }
}

/// A tree that lives elsewhere: the result of a branch or of a step.
struct Outcome {
  template <class T>
  static Outcome of(T& tree) {
    return {FlatTree::of(tree), &tree,
            [](void* node, std::string& bytes) { append_extras(*static_cast<T*>(node), bytes); }};
  }

  FlatTree leaves{};
  void* tree = nullptr;
  void (*extras)(void*, std::string&) = nullptr;
};

/// A record of all but the tensors of an outcome. The caller opens the `Call`.
class Outline {
 public:
  explicit Outline(const Outcome& outcome);

  void check_same(const char* name, const Outline& other, const char* other_name) const;

 private:
  Structure structure_;
  std::string extras_;
};

/// Refuses `now` unless its leaves have the shapes and dtypes of `before`.
void check_same_types(const FlatTree& now, const char* name, const Tensors& before, const char* before_name);

}  // namespace lamina::internal
