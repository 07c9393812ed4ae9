#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/io/errors.h>
#include <lamina/transforms/tree/tree_parts.h>

#include <map>
#include <string>

namespace lamina::internal {

void merge_leaves(const FlatTree& tree, const NamedTensors& part) {
  const Call call("tree_merge");
  std::multimap<std::string, size_t> leaves;
  for (const std::string& path : tree.leaf_paths()) leaves.emplace(path, leaves.size());
  for (const auto& [path, value] : part) {
    if (leaves.count(path) != 1)
      fail("the tree has ", leaves.count(path), " tensors at ", io::in_quotes(path),
           ". Pass the whole tree first, and then its parts.");
    tree[leaves.find(path)->second] = value;
  }
}

}  // namespace lamina::internal
