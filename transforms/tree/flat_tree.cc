#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/core/interpreter.h>
#include <lamina/transforms/tree/flat_tree.h>

namespace lamina::internal {
namespace {

void collect_paths(const Structure& node, const std::string& path, std::vector<std::string>& paths) {
  if (node.kind == Structure::Kind::kTensor) paths.push_back(path);
  for (const Structure& child : node.children) collect_paths(child, extended_path(path, child.key), paths);
}

/// How two trees of one type differ, or nothing.
std::string first_difference(const Structure& a, const Structure& b, const std::string& path) {
  const std::string place = path.empty() ? "" : " at " + path;
  if (a.children.size() != b.children.size()) {
    return std::to_string(a.children.size()) + " entries against " + std::to_string(b.children.size()) + place;
  }
  for (size_t i = 0; i < a.children.size(); ++i) {
    const std::string& key = a.children[i].key;
    if (key != b.children[i].key) {
      return std::string("key \"").append(key).append("\" against \"").append(b.children[i].key).append("\"" + place);
    }
    std::string difference = first_difference(a.children[i], b.children[i], extended_path(path, key));
    if (!difference.empty()) return difference;
  }
  return "";
}

}  // namespace

std::string extended_path(const std::string& path, const std::string& key) {
  return path.empty() || key.empty() ? path + key : path + "." + key;
}

Structure& add_child(Structure& parent, std::string key) {
  return parent.children.emplace_back(Structure{.key = std::move(key)});
}

void check_same_structure(const std::string& a_name, const Structure& a, const std::string& b_name,
                          const Structure& b) {
  const std::string difference = first_difference(a, b, "");
  if (!difference.empty()) fail(a_name, " and ", b_name, " must have the same structure, but have ", difference, ".");
}

std::string name_of(const char* role, int position) {
  return position < 0 ? role : std::string(role) + " " + std::to_string(position);
}

Tensors FlatTree::leaves() const {
  Tensors tensors(size());
  for (size_t leaf = 0; leaf < size(); ++leaf) tensors[leaf] = *leaves_[leaf];
  return tensors;
}

void FlatTree::assign(std::span<const Tensor> tensors) const {
  if (tensors.size() != size()) {
    const Call call("tree_unflatten");
    fail("the tree holds ", size(), " tensors, but got ", tensors.size(), ".");
  }
  for (size_t leaf = 0; leaf < size(); ++leaf) *leaves_[leaf] = tensors[leaf];
}

void FlatTree::clear() const {
  for (Tensor* leaf : leaves_) *leaf = Tensor();
}

Structure FlatTree::structure() const {
  Structure structure;
  if (describe_ != nullptr) describe_(tree_, structure);
  return structure;
}

std::vector<std::string> FlatTree::leaf_paths() const {
  std::vector<std::string> paths;
  collect_paths(structure(), "", paths);
  return paths;
}

std::string FlatTree::name_leaf(const std::string& name, size_t leaf) const {
  const std::vector<std::string> paths = leaf_paths();
  return paths[leaf].empty() ? name : name + " (" + paths[leaf] + ")";
}

void FlatTree::check_same_structure(const char* call, const std::string& name, const FlatTree& other,
                                    const std::string& other_name) const {
  const Call scope(call);
  internal::check_same_structure(name, structure(), other_name, other.structure());
}

Tensor FlatTree::usable_leaf(size_t leaf, const char* role, int position) const {
  Tensor x = *leaves_[leaf];
  if (!x.defined()) {
    fail(name_leaf(name_of(role, position), leaf),
         " is an undefined tensor. Use std::optional for one that may be absent.");
  }
  live_wrapper(x);
  return x;
}

Tensors FlatTree::usable_leaves(const char* role) const {
  Tensors leaves(size());
  for (size_t leaf = 0; leaf < size(); ++leaf) leaves[leaf] = usable_leaf(leaf, role);
  return leaves;
}

void FlatTree::move_to_meta() const {
  for (Tensor* leaf : leaves_) {
    if (leaf->defined()) *leaf = leaf->to(kMeta);
  }
}

}  // namespace lamina::internal
