#pragma once

#include <lamina/transforms/tree/flat_tree.h>
#include <lamina/transforms/tree/state_dict.h>

#include <map>
#include <string>
#include <utility>

// The tensors of a tree by their paths, such as "layers.0.weight", which are the names of `to_state_dict`.
namespace lamina {
namespace internal {

/// Replaces the leaves that `part` names.
void merge_leaves(const FlatTree& tree, const NamedTensors& part);

}  // namespace internal

/// `tree` with each tensor replaced by `f(path, tensor)`.
template <class F, class T>
[[nodiscard]] T tree_map_with_path(F f, T tree) {
  const internal::FlatTree flat = internal::FlatTree::of(tree);
  for (size_t i = 0; const std::string& path : flat.leaf_paths()) {
    flat[i] = f(path, std::as_const(flat[i]));
    ++i;
  }
  return tree;
}

/// The tensors whose path `is_chosen`, and the others, each by its path.
template <class T, class Test>
std::pair<std::map<std::string, Tensor>, std::map<std::string, Tensor>> tree_split(const T& tree, Test is_chosen) {
  std::map<std::string, Tensor> chosen;
  std::map<std::string, Tensor> others;
  for (const auto& entry : to_state_dict(tree)) (is_chosen(entry.first) ? chosen : others).insert(entry);
  return {std::move(chosen), std::move(others)};
}

/// `tree` with the tensors of `parts` at their paths, as they are. A path that it lacks is an error.
template <class T, std::same_as<std::map<std::string, Tensor>>... Parts>
[[nodiscard]] T tree_merge(T tree, const std::map<std::string, Tensor>& part, const Parts&... parts) {
  const internal::FlatTree flat = internal::named_tree(tree);
  for (const auto* one : {&part, &parts...}) internal::merge_leaves(flat, *one);
  return tree;
}

}  // namespace lamina
