#include "allocation/heap.h"
#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

struct Line {
  Tensor weight, bias;
  LAMINA_FIELDS(weight, bias);
};

using TrainingStep = std::function<SgdState<Line>(const SgdState<Line>&, const Tensor&, const Tensor&)>;

Tensor squared_error(const Line& line, const Tensor& x, const Tensor& y) {
  return square(dot(x, line.weight) + line.bias - y);
}

SgdState<Line> momentum_step(const SgdState<Line>& state, const Tensor& x, const Tensor& y) {
  const Line gradients = vmap(grad(squared_error), {.in_dims = {kUnmapped, 0, 0}})(state.params, x, y);
  return sgd_step(state, {sum(gradients.weight, 0), sum(gradients.bias)}, {.momentum = 0.5});
}

void expect_flat_memory(const TrainingStep& step) {
  constexpr int kSteps = 100'000;
  constexpr int kWarmUp = 1000;
  const Tensor x = Sampler("training").uniform({4, 2});
  const Tensor y = matmul(x, tensor({2.0, -1.0})) + 0.5;
  SgdState<Line> state = sgd_init(Line{zeros({2}, kFloat64), zeros({}, kFloat64)});
  int64_t heap = 0;
  size_t tensors = 0;
  for (int i = 0; i < kSteps; ++i) {
    state = step(state, x, y);
    if (i != kWarmUp) continue;
    heap = live_heap_bytes();
    tensors = memory_stats().current_bytes;
  }
  // The C library may round a block up by more from one time to the next.
  EXPECT_LT(live_heap_bytes() - heap, 4096);
  EXPECT_EQ(memory_stats().current_bytes, tensors);
  EXPECT_TRUE(near(values_of(state.params.weight), {2, -1}, 1e-6));
}

TEST(LongTraining, KeepsMemoryFlat) { expect_flat_memory(momentum_step); }

TEST(LongTraining, KeepsMemoryFlatWhenCompiled) { expect_flat_memory(compile(momentum_step)); }

}  // namespace
}  // namespace lamina::test
