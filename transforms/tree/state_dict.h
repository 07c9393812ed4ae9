#pragma once

#include <lamina/tensor/io/files.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <concepts>
#include <map>
#include <string>

// Trees as tensors with dotted names, such as "layers.0.weight": in memory, and in files.
namespace lamina {
namespace internal {

using LoadNamed = NamedTensors (*)(const std::string& path, const LoadOptions& options);

NamedTensors name_leaves(const FlatTree& tree);
NamedTensors name_leaves(const char* call_name, const std::string& path, const FlatTree& tree);
void fill_leaves(const FlatTree& tree, NamedTensors tensors);
void load_leaves(const char* call_name, const std::string& path, const FlatTree& tree, LoadNamed load,
                 const LoadOptions& options);

template <class T>
FlatTree named_tree(const T& tree) {
  static_assert(!std::same_as<T, Tensor>, "lamina: a lone tensor has no name. Put it in a map, or use a .npy file.");
  static_assert(contains_tensor<T>(), "lamina: this needs a tree of tensors, such as a LAMINA_FIELDS struct.");
  return FlatTree::of(tree);
}

}  // namespace internal

/// The tensors of `tree`, each named by the fields, indices and keys that lead to it. Other values are left out.
template <class T>
std::map<std::string, Tensor> to_state_dict(const T& tree) {
  return internal::name_leaves(internal::named_tree(tree));
}

/// `like` with each tensor replaced by the entry of its name. The names and shapes must match, and entries are
/// converted to the dtypes of `like`. An undefined tensor takes any entry, so `from_state_dict<Mlp>(tensors)` works.
template <class T>
[[nodiscard]] T from_state_dict(const std::map<std::string, Tensor>& tensors, T like = {}) {
  internal::fill_leaves(internal::named_tree(like), tensors);
  return like;
}

/// Saves `to_state_dict(tree)`.
template <class T>
void save_npz(const std::string& path, const T& tree) {
  save_npz(path, internal::name_leaves("save_npz", path, internal::named_tree(tree)));
}

/// The same in the safetensors format.
template <class T>
void save_safetensors(const std::string& path, const T& tree, const std::map<std::string, std::string>& metadata = {}) {
  save_safetensors(path, internal::name_leaves("save_safetensors", path, internal::named_tree(tree)), metadata);
}

/// Loads a tree, as `from_state_dict` does: `load_npz(path, like)` or `load_npz<Mlp>(path)`.
template <class T>
[[nodiscard]] T load_npz(const std::string& path, T like = {}, const LoadOptions& options = {}) {
  internal::load_leaves("load_npz", path, internal::named_tree(like), load_npz, options);
  return like;
}

/// The same from the safetensors format.
template <class T>
[[nodiscard]] T load_safetensors(const std::string& path, T like = {}, const LoadOptions& options = {}) {
  internal::load_leaves("load_safetensors", path, internal::named_tree(like), load_safetensors, options);
  return like;
}

}  // namespace lamina
