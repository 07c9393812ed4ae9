#include <lamina/functorch/level.h>
#include <lamina/tensor/core/dense.h>
#include <lamina/tensor/core/dispatch.h>
#include <lamina/tensor/core/fail.h>
#include <lamina/transforms/debug/eval_shape.h>

namespace lamina {

using namespace internal;

namespace {

/// It wraps nothing. Its keys have no value, so random tensors have none either.
class ShapeLevel final : public Level {
 public:
  ShapeLevel() : Level(std::nullopt, "eval_shape", Role::kHidden) {}

  TensorList process(Primitive primitive, std::span<Tensor> operands) override { return dispatch(primitive, operands); }
  Tensor next_random_key() override { return shape_only({}, kInt64); }
};

}  // namespace

Tensor meta_tensor(const Shape& shape, DType dtype) {
  const Call call("meta_tensor");
  return shape_only(shape, dtype);
}

void internal::run_on_meta(std::span<const FlatTree> arguments, absl::FunctionRef<FlatTree()> body) {
  for (const FlatTree& argument : arguments) argument.move_to_meta();
  const Running<ShapeLevel> level;
  body().move_to_meta();
}

}  // namespace lamina
