#pragma once

#include <lamina/tensor/core/tensor.h>
#include <lamina/transforms/tree/tree_traits.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

// Walks trees, so that the transforms' compiled code can work on their leaves without knowing their types.
namespace lamina::internal {

/// A tree without its types and values. It is built only for comparisons, nested dims and messages.
struct Structure {
  enum class Kind : uint8_t { kTensor, kOther, kBranch };

  Kind kind = Kind::kOther;
  std::string key{};  ///< The field name, index or map key under which the parent holds it.
  std::vector<Structure> children{};
};

Structure& add_child(Structure& parent, std::string key);

/// `path`, a dot and `key`.
std::string extended_path(const std::string& path, const std::string& key);

/// Refuses two trees of one type unless they have the same branches.
void check_same_structure(const std::string& a_name, const Structure& a, const std::string& b_name, const Structure& b);

struct FieldKey {
  const char* names;
  size_t index;
};

template <class Key>
std::string key_text(const Key& key) {
  if constexpr (std::same_as<Key, FieldKey>) {
    return std::string(field_name(key.names, key.index));
  } else if constexpr (std::is_enum_v<Key>) {
    return std::to_string(static_cast<int64_t>(key));
  } else if constexpr (std::is_arithmetic_v<Key>) {
    return std::to_string(key);
  } else if constexpr (Tuple<Key> || kIsArray<Key>) {
    return std::apply([](const auto&... part) { return (std::string("(") + ... + (key_text(part) + ",")) + ")"; }, key);
  } else {
    static_assert(std::is_constructible_v<std::string, const Key&>,
                  "lamina: the keys of a map in a tree must be strings, numbers, enums or tuples of those.");
    return std::string(key);
  }
}

/// Calls `visit(key, child)` for each child of `node`, in an order that depends only on the keys.
template <class T, class Visit>
void for_each_child(T& node, const Visit& visit) {
  if constexpr (Struct<T>) {
    size_t index = 0;
    std::apply([&](auto&... field) { (visit(FieldKey{FieldAccess::names<T>(), index++}, field), ...); },
               fields_of(node));
  } else if constexpr (Tuple<T>) {
    [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
      (visit(kIndex, std::get<kIndex>(node)), ...);
    }(std::make_index_sequence<std::tuple_size_v<T>>());
  } else if constexpr (Sequence<T>) {
    for (size_t index = 0; index < node.size(); ++index) visit(index, node[index]);
  } else if constexpr (Optional<T>) {
    if (node) visit("", *node);
  } else if constexpr (std::same_as<T, Operand>) {
    if (!node.scalar()) visit("", const_cast<Tensor&>(node.tensor()));
  } else if constexpr (requires { typename T::key_compare; }) {
    for (auto& [key, child] : node) visit(key, child);
  } else {
    std::vector<typename T::value_type*> entries;
    entries.reserve(node.size());
    for (auto& entry : node) entries.push_back(&entry);
    std::sort(entries.begin(), entries.end(), [](auto* a, auto* b) { return a->first < b->first; });
    for (auto* entry : entries) visit(entry->first, entry->second);
  }
}

using Leaves = SmallVector<Tensor*, 8>;

template <class T>
void collect_leaves(T& node, Leaves& leaves) {
  if constexpr (!Tree<T>) {
    static_assert(
        !contains_tensor<T>(),
        "lamina: this type holds a tensor that transforms cannot reach. Add LAMINA_FIELDS to a struct, listing "
        "every member, or use a tuple, pair, array, vector, map or optional.");
  } else if constexpr (std::is_const_v<T>) {
    static_assert(!std::is_const_v<T>, "lamina: the tensors in a tree cannot be const members.");
  } else if constexpr (std::same_as<T, Tensor>) {
    leaves.push_back(&node);
  } else if constexpr (refers_to_trees<T>()) {
    static_assert(!refers_to_trees<T>(),
                  "lamina: a tuple in a tree must hold values, not references. Use std::make_tuple.");
  } else {
    if constexpr (Struct<T>) {
      static_assert(lists_every_member<T>(), "lamina: LAMINA_FIELDS must list every data member of its struct, once.");
      static_assert(!std::is_polymorphic_v<T> || std::is_final_v<T>,
                    "lamina: a tree with virtual functions must be final, since a copy would lose a derived class.");
    }
    for_each_child(node, [&](const auto& /*key*/, auto& child) { collect_leaves(child, leaves); });
  }
}

template <class T>
void describe(T& node, Structure& structure) {
  if constexpr (std::same_as<T, Tensor>) {
    structure.kind = Structure::Kind::kTensor;
  } else if constexpr (Tree<T> && !std::is_const_v<T>) {
    structure.kind = Structure::Kind::kBranch;
    for_each_child(node, [&](const auto& key, auto& child) { describe(child, add_child(structure, key_text(key))); });
  }
}

/// The leaves of a tree that lives elsewhere. Writing through them changes that tree.
class FlatTree {
 public:
  FlatTree() = default;

  /// A tree that is const must only be read through the result.
  template <class T>
  static FlatTree of([[maybe_unused]] const T& tree) {
    FlatTree flat;
    if constexpr (contains_tensor<T>()) collect_leaves(const_cast<T&>(tree), flat.leaves_);
    if constexpr (Tree<T>) {
      flat.tree_ = &const_cast<T&>(tree);
      flat.describe_ = [](void* node, Structure& structure) { describe(*static_cast<T*>(node), structure); };
    }
    return flat;
  }

  size_t size() const { return leaves_.size(); }
  Tensor& operator[](size_t leaf) const { return *leaves_[leaf]; }
  Tensors leaves() const;
  Structure structure() const;

  /// Replaces each leaf. Another number of tensors is an error, of `tree_unflatten` unless a `Call` is open.
  void assign(std::span<const Tensor> tensors) const;
  /// Makes each leaf undefined.
  void clear() const;

  /// The keys that lead to each leaf, joined by dots.
  std::vector<std::string> leaf_paths() const;

  /// `name`, followed by the path to a leaf if the tree has branches: "argument 0 (layers.2.weight)".
  std::string name_leaf(const std::string& name, size_t leaf) const;

  /// Refuses `other` unless it has the same branches.
  void check_same_structure(const char* call, const std::string& name, const FlatTree& other,
                            const std::string& other_name) const;

  /// A leaf without its dead wrappers. It is refused if it is undefined or out of place.
  Tensor usable_leaf(size_t leaf, const char* role, int position = -1) const;
  Tensors usable_leaves(const char* role) const;

  /// Keeps only the shape and dtype of each leaf.
  void move_to_meta() const;

 private:
  Leaves leaves_;
  void* tree_ = nullptr;
  void (*describe_)(void*, Structure&) = nullptr;
};

/// All of `tree` but its tensors, whose memory it would otherwise keep alive.
template <class T>
T without_leaves(T tree) {
  FlatTree::of(tree).clear();
  return tree;
}

/// "argument 2", or just `role` without a position.
std::string name_of(const char* role, int position);

}  // namespace lamina::internal
