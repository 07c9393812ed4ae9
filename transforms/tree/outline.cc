#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/tree/outline.h>

namespace lamina::internal {

Spelling WholeTree::spelling(bool is_for_comparison) const {
  Spelling fields{.is_for_comparison = is_for_comparison};
  if (tree != nullptr) spell_fields(tree, fields);
  return fields;
}

Outline::Outline(const WholeTree& tree)
    : structure_(tree.leaves.structure()), fields_(tree.spelling(/*is_for_comparison=*/true)) {}

void Outline::check_comparable(const std::string& name) const {
  if (fields_.is_complete) return;
  fail(name,
       " has a field that cannot be compared, so one value would stand for all. Give its class LAMINA_FIELDS, or ",
       "mark a function that never differs as Fixed.");
}

void Outline::check_same(const std::string& name, const Outline& other, const std::string& other_name) const {
  check_same_structure(name, structure_, other_name, other.structure_);
  check_comparable(name);
  if (fields_.words != other.fields_.words) {
    fail(name, " and ", other_name, " differ in a field that is not a tensor. Make it one.");
  }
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
