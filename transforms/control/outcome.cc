#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/control/outcome.h>

namespace lamina::internal {

Outline::Outline(const Outcome& outcome) : structure_(outcome.leaves.structure()) {
  if (outcome.tree != nullptr) outcome.extras(outcome.tree, extras_);
}

void Outline::check_same(const char* name, const Outline& other, const char* other_name) const {
  check_same_structure(name, structure_, other_name, other.structure_);
  if (extras_ != other.extras_)
    fail(name, " and ", other_name, " differ in a field that is not a tensor. Make it one.");
}

void check_same_types(const FlatTree& now, const char* name, const Tensors& before, const char* before_name) {
  if (now.size() != before.size())
    fail(name, " has ", now.size(), " tensors, but ", before_name, " has ", before.size(), ".");
  for (size_t leaf = 0; leaf < now.size(); ++leaf) {
    const Tensor& x = now[leaf];
    if (x.shape() == before[leaf].shape() && x.dtype() == before[leaf].dtype()) continue;
    fail(now.name_leaf(name, leaf), " is ", x.dtype(), " of shape ", x.shape(), ", but ", before_name, " has ",
         before[leaf].dtype(), " of shape ", before[leaf].shape(), ".");
  }
}

}  // namespace lamina::internal
