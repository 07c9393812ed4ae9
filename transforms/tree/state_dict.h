#pragma once

#include <lamina/tensor/io/files.h>
#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/saved_fields.h>

#include <concepts>
#include <map>
#include <string>

// Trees as tensors with dotted names, such as "layers.0.weight": in memory, and in files.
namespace lamina {
namespace internal {

/// A tree's plain fields are read and replaced through these.
using GetFields = absl::FunctionRef<NamedFields()>;
using TakeFields = absl::FunctionRef<void(NamedFields&)>;

NamedTensors name_leaves(const FlatTree& tree);
void fill_leaves(const FlatTree& tree, NamedTensors tensors);

void save_npz_tree(const std::string& path, const FlatTree& tree, GetFields fields);
void save_safetensors_tree(const std::string& path, const FlatTree& tree, GetFields fields, Metadata metadata);
void load_npz_tree(const std::string& path, const LoadOptions& options, const FlatTree& tree, TakeFields take);
void load_safetensors_tree(const std::string& path, const LoadOptions& options, const FlatTree& tree, TakeFields take);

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

/// Saves `to_state_dict(tree)`, and a record of the fields that are not tensors.
template <class T>
void save_npz(const std::string& path, const T& tree) {
  internal::save_npz_tree(path, internal::named_tree(tree), [&] { return internal::fields_to_save(tree); });
}

/// The same in the safetensors format.
template <class T>
void save_safetensors(const std::string& path, const T& tree, const std::map<std::string, std::string>& metadata = {}) {
  const auto fields = [&] { return internal::fields_to_save(tree); };
  internal::save_safetensors_tree(path, internal::named_tree(tree), fields, metadata);
}

/// Loads a tree, as `from_state_dict` does: `load_npz(path, like)` or `load_npz<Mlp>(path)`. A plain field that the
/// file lacks keeps its value in `like`.
template <class T>
[[nodiscard]] T load_npz(const std::string& path, T like = {}, const LoadOptions& options = {}) {
  const auto take = [&](internal::NamedFields& fields) { internal::take_fields(like, fields); };
  internal::load_npz_tree(path, options, internal::named_tree(like), take);
  return like;
}

/// The same from the safetensors format.
template <class T>
[[nodiscard]] T load_safetensors(const std::string& path, T like = {}, const LoadOptions& options = {}) {
  const auto take = [&](internal::NamedFields& fields) { internal::take_fields(like, fields); };
  internal::load_safetensors_tree(path, options, internal::named_tree(like), take);
  return like;
}

}  // namespace lamina
