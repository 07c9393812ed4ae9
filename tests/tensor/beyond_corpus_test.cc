// Operations and cases that the conformance corpus does not have, against NumPy's documented behaviour or a loop.
#include <lamina/tensor/ops/contraction_order.h>

#include <cmath>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

Tensor grid() { return reshape(arange(6, kFloat64), {2, 3}); }

TEST(Indexing, NegativeStepsFollowPython) {
  const Tensor x = arange(6);
  EXPECT_TRUE(holds(x[Slice({}, {}, -1)], {6}, {5, 4, 3, 2, 1, 0}));
  EXPECT_TRUE(holds(x[Slice(4, 0, -3)], {2}, {4, 1}));
  EXPECT_TRUE(holds(x[Slice(100, -100, INT64_MIN)], {1}, {5}));
  EXPECT_TRUE(holds(x[Slice(1, 3, -1)], {0}, {}));
}

TEST(Indexing, MasksPickAndWriteInRowMajorOrder) {
  const Tensor x = grid();
  EXPECT_TRUE(holds(x[x > 1], {4}, {2, 3, 4, 5}));
  EXPECT_TRUE(holds(x[{Slice(), tensor({true, false, true})}], {2, 2}, {0, 2, 3, 5}));
  EXPECT_EQ(x[tensor(false)].shape(), Shape({0, 2, 3}));
  EXPECT_TRUE(holds(nonzero(eq(remainder(x, 2), 1)), {3, 2}, {0, 1, 1, 0, 1, 2}));
  EXPECT_TRUE(holds(index_put(x, {x > 3}, tensor({8.0, 9})), {2, 3}, {0, 1, 2, 3, 8, 9}));
  EXPECT_ERROR(x[tensor({true, false, true})], "index: a mask of shape [3]");
}

TEST(Indexing, MasksWorkUnderGradAndPointElsewhereUnderVmap) {
  const auto positive_part = [](const Tensor& x) { return sum(square(x[x > 0])); };
  EXPECT_TRUE(holds(grad(positive_part)(tensor({-1.0, 2})), {2}, {0, 4}));
  EXPECT_ERROR(vmap(positive_part)(grid()), "where or cond");
  EXPECT_ERROR(vmap(nonzero)(grid()), "nonzero: ");
  const Tensor shared = tensor({true, false, true});
  EXPECT_TRUE(holds(vmap([&](const Tensor& row) { return row[shared]; })(grid()), {2, 2}, {0, 2, 3, 5}));
}

TEST(Scatter, MappedAlongTheLastDimWritesEachExample) {
  const auto add_row = [](const Tensor& x) { return scatter_add(x, 0, tensor({{0, 0}}), tensor({{1.0, 2}})); };
  EXPECT_TRUE(holds(vmap(add_row, {.in_dims = -1})(zeros({2, 2, 2}, kFloat64)), {2, 2, 2}, {1, 2, 0, 0, 1, 2, 0, 0}));
}

TEST(Scatter, AnInfiniteProductStaysInItsOwnPosition) {
  const Tensor source = tensor({double{INFINITY}, 2, 3});
  EXPECT_TRUE(holds(scatter_reduce(ones({2}, kFloat64), 0, tensor({0, 1, 1}), source, kProd), {2}, {INFINITY, 6}));
}

TEST(Builders, GiveNumPysValues) {
  EXPECT_TRUE(holds(linspace(-1, 2, 4), {4}, {-1, 0, 1, 2}));
  EXPECT_TRUE(holds(linspace(3, 5, 1), {1}, {3}));
  EXPECT_EQ(linspace(0, 0.3, 8, kFloat64)[-1].item<double>(), 0.3);
  EXPECT_TRUE(
      holds(stack(meshgrid({tensor({1, 2}), tensor({3, 4, 5})})), {2, 2, 3}, {1, 1, 1, 2, 2, 2, 3, 4, 5, 3, 4, 5}));
  EXPECT_TRUE(holds(meshgrid({tensor({1, 2}), tensor({3, 4, 5})}, kXY)[0], {3, 2}, {1, 2, 1, 2, 1, 2}));
  EXPECT_TRUE(holds(diff(tensor({1, 4, 9, 16}), 2), {2}, {2, 2}));
  EXPECT_TRUE(holds(block_diag({tensor({{1}, {2}}), tensor({3.0, 4})}), {3, 3}, {1, 0, 0, 2, 0, 0, 0, 3, 4}));
}

TEST(IntegerDivision, NeverTraps) {
  EXPECT_ERROR(floor_divide(tensor({1}), 0), "floor_divide: integer division by zero");
  EXPECT_ERROR(remainder(tensor({1}), tensor({0})), "remainder: integer division by zero");
  EXPECT_TRUE(holds(fmod(tensor(INT64_MIN), -1), {}, {0}));
  EXPECT_EQ(floor_divide(tensor(INT64_MIN), -1).item<int64_t>(), INT64_MIN);
}

TEST(Sum, OfAHundredMillionFloatsIsAccurate) {
  const Tensor block = Sampler("sum").uniform({10000}, kFloat32, 0, 1);
  double exact = 0;
  for (const double value : values_of(block)) exact += 10000 * value;
  const Tensor all = repeat(block, {10000});
  EXPECT_NEAR(sum(all).item<double>() / exact, 1, 1e-6);
  EXPECT_NEAR(sum(sum(reshape(all, {-1, 20}), 0).to(kFloat64)).item<double>() / exact, 1, 1e-6);
  EXPECT_NEAR(sum(sum(reshape(all, {-1, 2}), 0).to(kFloat64)).item<double>() / exact, 1, 1e-6);
}

TEST(Einsum, MultipliesTheCheapPairsFirst) {
  // Left to right, this would make a 4000 by 4000 matrix.
  const Tensor tall = ones({4000, 2});
  reset_peak_memory();
  const Tensor product = einsum("ij,kj,kl->il", tall, tall, tall);
  EXPECT_LT(memory_stats().peak_bytes - memory_stats().current_bytes, 100000);
  EXPECT_EQ((product[{0, 0}].item<double>()), 8000);
  const std::array<int64_t, 4> sizes = {10, 100, 5, 50};
  const internal::ContractionOrder order = internal::choose_contraction_order({0b0011, 0b0110, 0b1100}, 0b1001, sizes);
  EXPECT_EQ(order[0].first + order[0].second, 1);
}

TEST(Einsum, OfALongChainEqualsRepeatedMatmul) {
  Sampler sampler("chain");
  std::vector<Tensor> matrices;
  std::string equation;
  Tensor expected = eye(2, kFloat64);
  for (char label = 'a'; label < 'm'; ++label) {
    matrices.push_back(sampler.uniform({expected.size(1), 1 + sampler.below(4)}, kFloat64, -1, 1));
    equation += {',', label, static_cast<char>(label + 1)};
    expected = matmul(expected, matrices.back());
  }
  EXPECT_TRUE(matches(einsum(equation.substr(1), matrices), expected));
}

}  // namespace
}  // namespace lamina::test
