#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/tensor/graph/stage.h>
#include <lamina/tensor/primitives/shape_rules.h>
#include <lamina/transforms/debug/eval_shape.h>
#include <lamina/transforms/tree/flat_tree.h>

#include <absl/functional/function_ref.h>
#include <span>

namespace lamina {

using namespace internal;

Tensor meta_tensor(const Shape& shape, DType dtype) {
  const Call call("meta_tensor");
  return shape_only(shape, dtype);
}

void internal::run_on_meta(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
  Leaves leaves;
  ResultTypes types;
  for (const FlatTree& argument : arguments) {
    for (size_t leaf = 0; leaf < argument.size(); ++leaf) {
      if (!argument[leaf].defined()) continue;
      leaves.push_back(&argument[leaf]);
      types.push_back(type_of(argument[leaf]));
    }
  }
  stage({.name = "eval_shape", .is_final = true, .device = kMeta}, types, [&](Tensors traced) {
    for (size_t i = 0; i < traced.size(); ++i) *leaves[i] = std::move(traced[i]);
    body().move_to_meta();
    return Tensors();
  });
}

}  // namespace lamina
