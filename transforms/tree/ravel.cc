#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/ops/complex.h>
#include <lamina/tensor/ops/factories.h>
#include <lamina/tensor/ops/shape.h>
#include <lamina/transforms/tree/ravel.h>

namespace lamina::internal {

Raveling::Raveling(const FlatTree& tree, Tensor& vector) {
  const Call call("ravel");
  std::vector<Tensor> pieces(tree.size());
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    const Tensor given = tree.usable_leaf(leaf, "the tree");
    const Tensor x = pairs_if_complex(given);
    tree[leaf] = Tensor();
    leaves_.emplace_back(x.shape(), given.dtype());
    size_ += x.numel();
    pieces[leaf] = flatten(x);
  }
  vector = pieces.empty() ? zeros({0}) : cat(pieces);
}

void Raveling::fill(const FlatTree& tree, const Tensor& vector) const {
  const Call call("unravel");
  if (vector.shape() != Shape{size_})
    fail("needs a vector of ", size_, " elements, but got shape ", vector.shape(), ".");
  int64_t start = 0;
  for (size_t leaf = 0; leaf < tree.size(); ++leaf) {
    const auto& [shape, dtype] = leaves_[leaf];
    tree[leaf] = from_pairs_for(dtype, reshape(narrow(vector, 0, start, numel_of(shape)), shape).to(real_dtype(dtype)));
    start += numel_of(shape);
  }
}

}  // namespace lamina::internal
