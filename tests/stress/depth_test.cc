// Deep nesting meets its limit before the thread's stack runs out.
#include <lamina/tensor/core/interpreter.h>

#include "support/checks.h"

namespace lamina::test {
namespace {

using ScalarFunction = std::function<Tensor(const Tensor&)>;

ScalarFunction nested_grads(ScalarFunction f, int depth) {
  for (int i = 0; i < depth; ++i) f = grad(f);
  return f;
}

TEST(Depth, WrappersOfEndedLevelsDoNotPileUp) {
  Tensor kept = tensor(1.0);
  const ScalarFunction keep = [&](const Tensor& x) { return kept = x; };
  const std::array<ScalarFunction, 3> transformed = {
      grad(keep), compile(keep), [&](const Tensor& x) { return jvp(keep, std::tuple(x), std::tuple(x)).first; }};
  for (int i = 0; i < 300; ++i) {
    transformed[i % 3](Tensor(kept));
    ASSERT_EQ(internal::wrapper_of(internal::wrapper_of(kept)->value()), nullptr);
  }
  EXPECT_TRUE(holds(kept, {}, {1}));
}

TEST(Depth, SixtyFourLevelsWorkAndOneMoreIsRefused) {
  const ScalarFunction f = [](const Tensor& x) {
    EXPECT_EQ(layers(x).size(), 64);
    return x + 1;
  };
  EXPECT_TRUE(holds(nested_grads(f, 64)(tensor(1.0)), {}, {0}));
  EXPECT_ERROR(nested_grads(f, 65)(tensor(1.0)), "grad: transforms can nest at most 64 deep");
  EXPECT_TRUE(interpreter_stack().empty());
}

TEST(Depth, EndlessRecursionThroughATransformIsRefused) {
  const ScalarFunction by_vmap = [&](const Tensor& /*x*/) { return vmap(by_vmap)(ones({1})); };
  EXPECT_ERROR(by_vmap(ones({1})), "vmap: transforms can nest at most 64 deep");
  const ScalarFunction by_checkpoint = [&](const Tensor& x) { return checkpoint(by_checkpoint)(x); };
  EXPECT_ERROR(grad(by_checkpoint)(tensor(1.0)), "checkpoint: transforms can nest at most 64 deep");
  // Each branch takes all the examples but one.
  const ScalarFunction by_cond = [&](const Tensor& x) { return cond(x > 0, by_cond, neg, x - 1); };
  EXPECT_ERROR(vmap(by_cond)(arange(100)), "cond: transforms can nest at most 64 deep");
}

}  // namespace
}  // namespace lamina::test
