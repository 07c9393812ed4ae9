#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <lamina/transforms/distributed/description.h>
#include <lamina/transforms/distributed/tracking.h>

namespace lamina::internal {
namespace {

void describe_from(const Structure& node, const std::string& path, const FlatTree& tree, size_t& leaf, Intent& intent) {
  if (node.kind == Structure::Kind::kTensor)
    intent.push_back(absl::StrCat(describe_type(tree[leaf++]), path.empty() ? "" : " at ", path));
  for (const Structure& child : node.children)
    describe_from(child, absl::StrCat(path, path.empty() || child.key.empty() ? "" : ".", child.key), tree, leaf,
                  intent);
}

}  // namespace

std::string describe_type(const Tensor& x) {
  return absl::StrCat(to_string(x.dtype()), " of shape ", to_string(x.shape()));
}

void describe_leaves(const FlatTree& tree, Intent& intent) {
  intent.push_back(absl::StrCat("a tree of ", tree.size(), tree.size() == 1 ? " tensor" : " tensors"));
  size_t leaf = 0;
  describe_from(tree.structure(), "", tree, leaf, intent);
}

std::string describe_derivatives(std::span<const Tensor> tensors) {
  const std::set<int> levels = differentiating_levels(tensors);
  if (levels.empty()) return "only constants";
  return absl::StrCat("tensors that are differentiated at level ", absl::StrJoin(levels, " and "));
}

}  // namespace lamina::internal
