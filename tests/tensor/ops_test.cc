// The values of operations, against closed forms. The sweep checks them under transforms.
#include <lamina/tensor/cpu/threefry.h>

#include <algorithm>
#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

Tensor counting(const Shape& shape) { return reshape(arange(internal::numel_of(shape), kFloat64), shape); }

TEST(ShapeOperations, RearrangeElements) {
  const Tensor x = counting({2, 3});
  EXPECT_TRUE(holds(transpose(x, 0, 1), {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(flatten(permute(x, {1, 0})), {6}, {0, 3, 1, 4, 2, 5}));
  EXPECT_TRUE(holds(movedim(counting({2, 1, 2}), 0, -1), {1, 2, 2}, {0, 2, 1, 3}));
  EXPECT_TRUE(holds(expand(counting({2, 1}), {-1, 2}), {2, 2}, {0, 0, 1, 1}));
  EXPECT_TRUE(holds(narrow(x, 1, -2, 2), {2, 2}, {1, 2, 4, 5}));
  EXPECT_TRUE(holds(select(x, 1, -1), {2}, {2, 5}));
  EXPECT_TRUE(holds(stack({x[0], x[1]}, 1), {3, 2}, {0, 3, 1, 4, 2, 5}));
  EXPECT_EQ(reshape(x, {-1, 1, 2}).shape(), Shape(3, 1, 2));
  EXPECT_EQ(squeeze(zeros({1, 2, 1}), {0, 1}).shape(), Shape(2, 1));
  EXPECT_EQ(unsqueeze(x, -2).shape(), Shape(2, 1, 3));
}

TEST(Subscript, SlicesAsPythonDoes) {
  const Tensor x = counting({5});
  EXPECT_TRUE(holds(x[Slice(-2)], {2}, {3, 4}));
  EXPECT_TRUE(holds(x[Slice(1, 100, 2)], {2}, {1, 3}));
  EXPECT_TRUE(holds(x[Slice({}, {}, -2)], {3}, {4, 2, 0}));
  EXPECT_TRUE(holds(x[Slice(3, -100, -1)], {4}, {3, 2, 1, 0}));
  EXPECT_TRUE(holds(x[Slice(3, 1)], {0}, {}));
  EXPECT_TRUE(holds(counting({2, 3})[{kNewAxis, kEllipsis, -1}], {1, 2}, {2, 5}));
  EXPECT_ERROR(x[Slice(0, 1, 0)], "step cannot be 0");
  EXPECT_ERROR((x[{0, 0}]), "too many");
}

TEST(Subscript, PlacesTheDimsOfTensorIndicesAsNumPyDoes) {
  const Tensor x = counting({2, 3, 2});
  EXPECT_TRUE(holds(x[tensor({-1})], {1, 3, 2}, {6, 7, 8, 9, 10, 11}));
  EXPECT_TRUE(holds(x[{Slice(), tensor({2, 0, 1}), tensor(1)}], {2, 3}, {5, 1, 3, 11, 7, 9}));
  EXPECT_TRUE(holds(x[{tensor({1, 0}), Slice(), tensor({0, -1})}], {2, 3}, {6, 8, 10, 1, 3, 5}));
  EXPECT_TRUE(holds(index_select(x[0], 0, tensor({2, 2})), {2, 2}, {4, 5, 4, 5}));
  EXPECT_ERROR((x[{tensor(0), tensor(3)}]), "out of range");
}

TEST(Reductions, ReduceTheDimsTheyAreGiven) {
  const Tensor x = tensor({{1.0, 5, 5}, {4, 0, 3}});
  EXPECT_TRUE(holds(mean(x), {}, {3}));
  EXPECT_TRUE(holds(mean(x, 0, true), {1, 3}, {2.5, 2.5, 4}));
  EXPECT_TRUE(matches(sum(x, Dims{}), x));
  EXPECT_TRUE(holds(sum(zeros({2, 0}), 1), {2}, {0, 0}));
  EXPECT_TRUE(matches(all(x, 1), tensor({true, false})));
  EXPECT_TRUE(matches(any(x > 4, 1), tensor({true, false})));
  EXPECT_TRUE(matches(all(zeros({0})), tensor(true)));
  EXPECT_TRUE(matches(any(zeros({0})), tensor(false)));
  EXPECT_TRUE(matches(argmax(x, 1), tensor({1, 0})));
  EXPECT_TRUE(matches(argmin(transpose(x, 0, 1)), tensor(3)));
  EXPECT_TRUE(matches(argmax(tensor({1, NAN, 3})), tensor(1)));
}

TEST(Reductions, FindTheFirstExtremumOfALongLine) {
  for (const int64_t position : {0, 255, 256, 700, 999}) {
    const Tensor from_there = arange(1000, kInt64) >= position;
    EXPECT_EQ(argmax(from_there).item<int64_t>(), position);
    EXPECT_EQ(argmin(where(from_there, -1.0, 0.0)).item<int64_t>(), position);
    EXPECT_EQ(argmax(where(from_there, NAN, -arange(1000))).item<int64_t>(), position);
  }
}

TEST(Reductions, SumALargeMaskInPieces) {
  constexpr int64_t kRows = 3;
  constexpr int64_t kColumns = 1'000'003;
  const Tensor mask = arange(kColumns, kInt32) < tensor({{5}, {kColumns}, {kColumns - 1}});
  EXPECT_TRUE(holds(sum(mask), {}, {2 * kColumns + 4}));
  EXPECT_TRUE(holds(sum(mask, 1, true), {kRows, 1}, {5, kColumns, kColumns - 1}));
  EXPECT_TRUE(holds(sum(mask, 0)[tensor({4, 5, -1})], {3}, {3, 2, 1}));
}

TEST(Sorting, IsStableAndPutsNanLast) {
  const Tensor x = tensor({2, NAN, 1, 2});
  EXPECT_TRUE(matches(argsort(x), tensor({2, 0, 3, 1})));
  EXPECT_TRUE(matches(argsort(x, 0, true), tensor({1, 0, 3, 2})));
  EXPECT_TRUE(holds(sort(x).values, {4}, {1, 2, 2, NAN}));
  const auto [values, indices] = topk(tensor({{3, 9, 5}, {8, 1, 2}}), 2);
  EXPECT_TRUE(holds(values, {2, 2}, {9, 5, 8, 2}));
  EXPECT_TRUE(holds(indices, {2, 2}, {1, 2, 0, 2}));
}

TEST(Products, MatchTheirFormulas) {
  const Tensor a = tensor({{2.0, 1}, {0, 3}});
  const Tensor v = tensor({1.0, 2});
  EXPECT_TRUE(holds(matmul(a, v), {2}, {4, 6}));
  EXPECT_TRUE(holds(matmul(v, a), {2}, {2, 7}));
  EXPECT_TRUE(holds(dot(v, v), {}, {5}));
  EXPECT_TRUE(holds(outer(v, tensor({1, 0, 3})), {2, 3}, {1, 0, 3, 2, 0, 6}));
  EXPECT_TRUE(holds(linear(v, a, v), {2}, {5, 8}));
}

TEST(CrossEntropy, MatchesItsFormulaWithEveryOption) {
  const Tensor logits = log(tensor({{1.0, 3}, {4, 1}}));
  const Tensor labels = tensor({1, 0});
  const Tensor weight = tensor({2.0, 5});
  const double a0 = -std::log(0.25), a1 = -std::log(0.75), b0 = -std::log(0.8), b1 = -std::log(0.2);
  EXPECT_TRUE(holds(cross_entropy(logits[0], labels[0]), {}, {a1}));
  EXPECT_TRUE(holds(cross_entropy(logits, labels), {}, {(a1 + b0) / 2}));
  EXPECT_TRUE(holds(cross_entropy(logits, labels, kSum), {}, {a1 + b0}));
  EXPECT_TRUE(holds(cross_entropy(logits, tensor({1, -100}), kNone), {2}, {a1, 0}));
  EXPECT_TRUE(holds(cross_entropy(logits, labels, {.ignore_index = 1}), {}, {b0}));
  EXPECT_TRUE(holds(cross_entropy(logits, labels, {.weight = weight}), {}, {(5 * a1 + 2 * b0) / 7}));
  EXPECT_TRUE(holds(cross_entropy(logits, labels, {.weight = weight, .label_smoothing = 0.2}), {},
                    {(0.1 * 2 * a0 + 0.9 * 5 * a1 + 0.9 * 2 * b0 + 0.1 * 5 * b1) / 7}));
  EXPECT_TRUE(holds(cross_entropy(logits, tensor({{0.5, 0.5}, {0, 1}})), {}, {((a0 + a1) / 2 + b1) / 2}));
  EXPECT_TRUE(holds(cross_entropy(tensor({1000.0, 0, -INFINITY}), tensor(1)), {}, {1000}));
}

// The known answers for threefry2x32 with 20 rounds that come with Random123.
TEST(Random, ThreefryMatchesItsPublishedVectors) {
  EXPECT_EQ(internal::threefry(0, 0), 0x99ba4efe'6b200159);
  EXPECT_EQ(internal::threefry(UINT64_MAX, UINT64_MAX), 0xbb002be7'1cb996fc);
  EXPECT_EQ(internal::threefry(0x03707344'13198a2e, 0x85a308d3'243f6a88), 0x483df7a0'c4923a9c);
}

TEST(Random, RepeatsForASeedOrAKeyAndNotOtherwise) {
  manual_seed(7);
  const Numbers first = values_of(randn({4}));
  EXPECT_NE(values_of(randn({4})), first);
  manual_seed(7);
  EXPECT_EQ(values_of(randn({4})), first);
  const Tensor keys = split_key(random_key(7));
  EXPECT_EQ(values_of(rand(keys[0], {4})), values_of(rand(keys[0], {4})));
  EXPECT_NE(values_of(rand(keys[0], {4})), values_of(rand(keys[1], {4})));
  EXPECT_ERROR(rand(keys, {4}), "rand: a key is a 0-d int64 tensor");
}

TEST(Random, FollowsItsDistribution) {
  constexpr int kCount = 20000;
  // Kolmogorov-Smirnov, at a significance of 0.1%.
  const auto follows = [](const Tensor& sample, double (*cdf)(double)) {
    Numbers values = values_of(sample);
    std::ranges::sort(values);
    double distance = 0;
    for (int i = 0; i < kCount; ++i) distance = std::max(distance, std::abs(cdf(values[i]) - (i + 0.5) / kCount));
    return distance < 1.95 / std::sqrt(kCount);
  };
  for (const DType dtype : {kFloat32, kFloat64}) {
    EXPECT_TRUE(follows(rand(random_key(1), {kCount}, dtype), [](double x) { return x; }));
    EXPECT_TRUE(follows(randn(random_key(2), {kCount}, dtype), [](double x) { return std::erfc(-x / M_SQRT2) / 2; }));
  }
  const Numbers order = values_of(randperm(random_key(3), 50));
  EXPECT_TRUE(std::ranges::is_permutation(order, values_of(arange(50))));
  EXPECT_FALSE(std::ranges::is_sorted(order));
}

TEST(Extremes, ReadABroadcastElementOnce) {
  const Tensor x = expand(tensor({{1.0}, {-2.0}}), {2, int64_t{1} << 40});
  EXPECT_TRUE(holds(amax(x, 1, /*keepdim=*/true), {2, 1}, {1, -2}));
  EXPECT_TRUE(holds(amin(x), {}, {-2}));
}

}  // namespace
}  // namespace lamina::test
