#pragma once

#include <lamina/transforms/tree/flat_tree.h>

#include <array>
#include <bit>
#include <iterator>
#include <string>
#include <string_view>
#include <type_traits>

// Trees that are to be merged example by example, or stacked. Only their tensors can differ.
namespace lamina::internal {

/// Appends all that can be compared of a tree, but for its tensors.
template <class T>
void append_extras(const T& node, std::string& bytes) {
  if constexpr (std::floating_point<T>) {
    append_extras(std::bit_cast<uint64_t>(static_cast<double>(node)), bytes);
  } else if constexpr (std::same_as<T, const char*>) {
    append_extras(std::string_view(node == nullptr ? "" : node), bytes);
  } else if constexpr (std::same_as<T, Scalar>) {
    append_extras(node.dtype(), bytes);
    node.dtype() == kFloat64 ? append_extras(node.template as<double>(), bytes)
                             : append_extras(node.template as<int64_t>(), bytes);
  } else if constexpr (std::same_as<T, Operand>) {
    append_extras(node.scalar(), bytes);
  } else if constexpr (Tuple<T>) {
    std::apply([&](const auto&... part) { (append_extras(part, bytes), ...); }, node);
  } else if constexpr (Struct<T> || Optional<T> || Map<T>) {
    bytes += '(';
    for_each_child(const_cast<T&>(node), [&]([[maybe_unused]] const auto& key, const auto& child) {
      if constexpr (Map<T>) append_extras(key, bytes);
      append_extras(child, bytes);
    });
  } else if constexpr (std::ranges::sized_range<const T>) {
    append_extras(std::ranges::size(node), bytes);
    for (const std::ranges::range_value_t<const T>& item : node) append_extras(item, bytes);
  } else if constexpr (std::has_unique_object_representations_v<T>) {
    bytes.append(std::bit_cast<std::array<char, sizeof(node)>>(node).data(), sizeof(node));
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
