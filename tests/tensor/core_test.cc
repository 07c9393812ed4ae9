// Making, reading and printing tensors, the operators, errors and memory.
#include <cmath>
#include <sstream>

#include "support/checks.h"

namespace lamina::test {
namespace {

TEST(Literal, TakesTheShapeOfItsBraces) {
  EXPECT_TRUE(holds(tensor(2.0), {}, {2}));
  EXPECT_TRUE(holds(tensor({2.0}), {1}, {2}));
  EXPECT_TRUE(holds(tensor({{2.0}}), {1, 1}, {2}));
  EXPECT_TRUE(holds(tensor({{2.0, 1}, {1, 3}}), {2, 2}, {2, 1, 1, 3}));
  EXPECT_TRUE(holds(tensor({{{1}, {2}}}), {1, 2, 1}, {1, 2}));
  EXPECT_ERROR(tensor({{1, 2}, {3}}), "tensor: the rows of a literal must have one shape");
}

TEST(Literal, TakesTheDtypeOfItsWidestElement) {
  EXPECT_EQ(tensor({true, false}).dtype(), kBool);
  EXPECT_EQ(tensor({true, 2}).dtype(), kInt64);
  EXPECT_EQ(tensor({1, 2.0F}).dtype(), kFloat32);
  EXPECT_EQ(tensor({{1, 2.0F}, {3, 4.0}}).dtype(), kFloat64);
  EXPECT_EQ(tensor({1, 2}, kUInt8).dtype(), kUInt8);
  EXPECT_EQ(tensor(INT64_MAX).item<int64_t>(), INT64_MAX);
  EXPECT_ERROR(tensor(300, kUInt8), "tensor: ");
}

TEST(Literal, CopiesAVector) {
  EXPECT_TRUE(matches(tensor(std::vector<int32_t>{1, 2, 3, 4}, {2, 2}), tensor({{1, 2}, {3, 4}}, kInt32)));
  EXPECT_TRUE(matches(tensor(std::vector<bool>{true, false}), tensor({true, false})));
  EXPECT_ERROR(tensor(Numbers{1, 2, 3}, {2, 2}), "has 4 elements, but got 3");
}

TEST(Factories, DefaultToFloat32) {
  for (const Tensor& x : {zeros({2}), ones({2}), full({2}, 3), eye(2), arange(2), rand({2}), randn({2})}) {
    EXPECT_EQ(x.dtype(), kFloat32);
  }
}

TEST(Factories, GiveTheirValues) {
  EXPECT_TRUE(matches(zeros({1, 2}, kFloat64), tensor({{0.0, 0}})));
  EXPECT_TRUE(holds(ones({}), {}, {1}));
  EXPECT_TRUE(matches(full_like(tensor({1, 2}), 7), tensor({7, 7})));
  EXPECT_TRUE(holds(eye(2, 3), {2, 3}, {1, 0, 0, 0, 1, 0}));
  EXPECT_TRUE(holds(eye(3, 1, kInt32), {3, 1}, {1, 0, 0}));
  EXPECT_TRUE(holds(eye(0), {0, 0}, {}));
  EXPECT_TRUE(holds(arange(5, 0, -2), {3}, {5, 3, 1}));
  EXPECT_TRUE(holds(arange(0, 1, 0.25), {4}, {0, 0.25, 0.5, 0.75}));
  EXPECT_ERROR(arange(0, 1, 0), "arange: ");
  EXPECT_ERROR(zeros({2, -1}), "zeros: ");
  EXPECT_ERROR(ones({int64_t{1} << 40, int64_t{1} << 40}), "ones: ");
}

TEST(Reading, RefusesWhatDoesNotFit) {
  EXPECT_EQ(tensor({{2.75}}).item<int>(), 2);
  EXPECT_ERROR(tensor({1, 2}).item<int>(), "item: needs exactly one element");
  EXPECT_ERROR(tensor(-1).item<size_t>(), "item: ");
  EXPECT_ERROR(tensor({NAN}).to_vector<int>(), "to_vector: ");
  EXPECT_ERROR(tensor({256}, kInt32).to_vector<uint8_t>(), "the value 256 does not fit");
  EXPECT_ERROR(tensor({200}, kUInt8).to_vector<int8_t>(), "the value 200 does not fit");
  EXPECT_ERROR(Tensor().shape(), "undefined tensor");
}

TEST(Promotion, FollowsPyTorch) {
  const auto vector = [](DType dtype) { return ones({2}, dtype); };
  const auto scalar = [](DType dtype) { return ones({}, dtype); };
  EXPECT_EQ((vector(kBool) + vector(kUInt8)).dtype(), kUInt8);
  EXPECT_EQ((vector(kUInt8) + vector(kInt32)).dtype(), kInt32);
  EXPECT_EQ((vector(kInt64) + vector(kFloat32)).dtype(), kFloat32);
  EXPECT_EQ((vector(kFloat32) + vector(kFloat64)).dtype(), kFloat64);
  EXPECT_EQ((vector(kFloat32) + scalar(kFloat64)).dtype(), kFloat32);
  EXPECT_EQ((vector(kInt32) + scalar(kInt64)).dtype(), kInt32);
  EXPECT_EQ((vector(kInt32) + scalar(kFloat64)).dtype(), kFloat64);
  EXPECT_EQ((scalar(kFloat32) + scalar(kFloat64)).dtype(), kFloat64);
  EXPECT_EQ((vector(kUInt8) + 1).dtype(), kUInt8);
  EXPECT_EQ((vector(kBool) + 1).dtype(), kInt64);
  EXPECT_EQ((vector(kInt64) + 1.0).dtype(), kFloat32);
  EXPECT_EQ((scalar(kFloat32) + 1.0).dtype(), kFloat32);
  EXPECT_EQ((vector(kInt64) / vector(kInt64)).dtype(), kFloat32);
  EXPECT_EQ(sin(vector(kInt32)).dtype(), kFloat32);
  EXPECT_EQ(sum(vector(kUInt8)).dtype(), kInt64);
  EXPECT_EQ(matmul(vector(kFloat32), vector(kFloat64)).dtype(), kFloat64);
  EXPECT_EQ(cat({vector(kInt32), vector(kFloat32)}).dtype(), kFloat32);
}

template <class Number>
void check_operators_with(const Number& two) {
  const Tensor x = tensor({1.0, 2, 8});
  const std::vector<Tensor> arithmetic = {x + two, two + x, x - two, two - x, x * two, two * x, x / two, two / x};
  EXPECT_TRUE(holds(cat(arithmetic), {24},
                    {3, 4, 10, 3, 4, 10, -1, 0, 6, 1, 0, -6, 2, 4, 16, 2, 4, 16, 0.5, 1, 4, 2, 1, 0.25}));
  const std::vector<Tensor> order = {(x < two), (two > x), x <= two, two >= x,
                                     (x > two), (two < x), x >= two, two <= x};
  EXPECT_TRUE(holds(cat(order), {24}, {1, 0, 0, 1, 0, 0, 1, 1, 0, 1, 1, 0, 0, 0, 1, 0, 0, 1, 0, 1, 1, 0, 1, 1}));
  Tensor y = x;
  EXPECT_TRUE(matches(y += two, tensor({3.0, 4, 10})));
  EXPECT_TRUE(matches(y *= two, tensor({6.0, 8, 20})));
  EXPECT_TRUE(matches(y -= two, tensor({4.0, 6, 18})));
  EXPECT_TRUE(matches(y /= two, tensor({2.0, 3, 9})));
  EXPECT_TRUE(holds(-x, {3}, {-1, -2, -8}));
}

TEST(Operators, TakeANumberOfAnyTypeOrATensorOnEitherSide) {
  check_operators_with(2);
  check_operators_with(int64_t{2});
  check_operators_with(2.0F);
  check_operators_with(2.0);
  check_operators_with(tensor(2.0));
}

TEST(Operators, KeepAllTheDigitsOfANumber) {
  EXPECT_EQ((tensor(1.0) * 0.1).item<double>(), 0.1);
  EXPECT_EQ((tensor(1) + (INT64_MAX - 1)).item<int64_t>(), INT64_MAX);
  EXPECT_TRUE(holds(tensor({200}, kUInt8) < 300, {1}, {1}));
  EXPECT_TRUE(holds(tensor({200}, kUInt8) + 100, {1}, {44}));
}

TEST(Operators, EqualityIsOneAnswerForWholeTensors) {
  EXPECT_TRUE(tensor({1, 2}) == tensor({1.0, 2}));
  EXPECT_TRUE(zeros({0}) == zeros({0}));
  EXPECT_TRUE(tensor({1, 2}) != tensor({1, 3}));
  EXPECT_FALSE(tensor({1, 1}) == tensor({1}));
  EXPECT_FALSE(tensor(NAN) == tensor(NAN));
}

TEST(Operators, AllcloseHonoursItsTolerances) {
  EXPECT_TRUE(allclose(tensor({1.0, INFINITY}), tensor({1 + 1e-6, INFINITY})));
  EXPECT_FALSE(allclose(tensor(1.0), tensor(1.001)));
  EXPECT_TRUE(allclose(tensor(1.0), tensor(1.001), 0.01));
  EXPECT_FALSE(allclose(tensor(1.0F), tensor(INFINITY)));
  EXPECT_FALSE(allclose(tensor(NAN), tensor(NAN)));
  EXPECT_TRUE(allclose(tensor(NAN), tensor(NAN), {.equal_nan = true}));
}

TEST(CompoundAssignment, BroadcastsAndPromotes) {
  Tensor x = tensor({1, 2});
  x += tensor({{0.5}, {1.5}});
  EXPECT_TRUE(matches(x, tensor({{1.5, 2.5}, {2.5, 3.5}})));
  Tensor counts = tensor({1, 2});
  counts /= 2;
  EXPECT_TRUE(matches(counts, tensor({0.5F, 1})));
}

TEST(CompoundAssignment, NeverChangesAnotherHandle) {
  Tensor x = arange(4);
  const Tensor copy = x;
  x += 1;
  const Tensor view = x[Slice(0, 2)];
  x *= 2;
  x += x;
  x -= x[Slice({}, {}, -1)];
  EXPECT_TRUE(holds(copy, {4}, {0, 1, 2, 3}));
  EXPECT_TRUE(holds(view, {2}, {1, 2}));
  EXPECT_TRUE(holds(x, {4}, {-12, -4, 4, 12}));

  Tensor repeated = expand(tensor({1.0}), {3});
  repeated += tensor({1.0, 2, 3});
  EXPECT_TRUE(holds(repeated, {3}, {2, 3, 4}));
}

TEST(CompoundAssignment, LeavesItsTargetIntactWhenItFails) {
  Tensor x = tensor({1, 2}, kUInt8);
  EXPECT_ERROR(x += ones({3}, kUInt8), "+=: ");
  EXPECT_ERROR(x *= Tensor(), "undefined");
  Tensor escaped;
  vmap([&](const Tensor& row) { escaped = row; })(ones({3, 2}, kUInt8));
  EXPECT_ERROR(x -= escaped, "escaped");
  EXPECT_TRUE(matches(x, tensor({1, 2}, kUInt8)));
}

TEST(CompoundAssignment, ReusesMemoryThatOnlyItSees) {
  Tensor x = ones({10000});
  const Tensor y = ones({10000});
  reset_peak_memory();
  const size_t before = memory_stats().current_bytes;
  x += y;
  x *= 3;
  x = -(std::move(x) - y);
  EXPECT_LT(memory_stats().peak_bytes - before, 1000);
  EXPECT_TRUE(holds(x, {10000}, Numbers(10000, -5)));
}

TEST(Printing, FollowsNumPy) {
  EXPECT_EQ(to_string(tensor(2.0)), "tensor(2., dtype=float64)");
  EXPECT_EQ(to_string(tensor({1.5, -2, 10.25})), "tensor([ 1.5 , -2.  , 10.25], dtype=float64)");
  EXPECT_EQ(to_string(tensor({1e-5, 1.5})), "tensor([1.0e-05, 1.5e+00], dtype=float64)");
  EXPECT_EQ(to_string(tensor({1.0 / 3})), "tensor([0.33333333], dtype=float64)");
  EXPECT_EQ(to_string(tensor({NAN, -INFINITY, 0.1F})), "tensor([ nan, -inf,  0.1], dtype=float32)");
  EXPECT_EQ(to_string(tensor({true, false})), "tensor([ true, false], dtype=bool)");
  EXPECT_EQ(to_string(zeros({0, 3})), "tensor([], shape=[0, 3], dtype=float32)");
  EXPECT_EQ(to_string(tensor({{{1}}, {{2}}})), "tensor([[[1]],\n\n        [[2]]], dtype=int64)");
  std::ostringstream out;
  out << transpose(tensor({{1, 20}, {3, 4}}), 0, 1);
  EXPECT_EQ(out.str(), "tensor([[ 1,  3],\n        [20,  4]], dtype=int64)");
}

TEST(Printing, WrapsLongLinesAndSummarisesLargeTensors) {
  EXPECT_EQ(to_string(arange(20, kInt32)),
            "tensor([ 0,  1,  2,  3,  4,  5,  6,  7,  8,  9, 10, 11, 12, 13, 14, 15,\n"
            "        16, 17, 18, 19], dtype=int32)");
  EXPECT_EQ(to_string(arange(2000, kInt64)),
            "tensor([   0,    1,    2, ..., 1997, 1998, 1999], shape=[2000], dtype=int64)");
}

TEST(Errors, NameTheCallThatTheUserMade) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(x + ones({4}), "add: ");
  EXPECT_ERROR(matmul(x, x), "matmul: cannot multiply shapes [2, 3] and [2, 3].");
  EXPECT_ERROR(mean(x, 2), "mean: ");
  EXPECT_ERROR(sum(x, {0, -2}), "sum: ");
  EXPECT_ERROR(amax(zeros({0})), "amax: ");
  EXPECT_ERROR(reshape(x, {4}), "reshape: ");
  EXPECT_ERROR(stack({x, x[0]}), "stack: ");
  EXPECT_ERROR(x[2], "index: ");
  EXPECT_ERROR(x[tensor({0, 2})], "index: ");
  EXPECT_ERROR(gather(x, 1, tensor({{-1}})), "gather: ");
  EXPECT_ERROR(where(x, x, x), "where: ");
  EXPECT_ERROR(topk(x, 4), "topk: ");
  EXPECT_ERROR(linear(x, ones({3, 2})), "linear: ");
  EXPECT_ERROR(cross_entropy(x, tensor({0, 3})), "cross_entropy: ");
  EXPECT_ERROR(set_num_threads(0), "set_num_threads: ");
}

TEST(Errors, TryCallGivesAStatus) {
  const auto row = [](const Tensor& x, int i) { return x[i]; };
  EXPECT_TRUE(holds(try_call(row, eye(2), 1).value(), {2}, {0, 1}));
  EXPECT_EQ(try_call(row, eye(2), 2).status().code(), absl::StatusCode::kOutOfRange);
  EXPECT_EQ(try_call([] { dot(ones({2}), ones({3})); }).code(), absl::StatusCode::kInvalidArgument);
  EXPECT_THROW((void)try_call([] { throw std::logic_error("not lamina's"); }), std::logic_error);
}

TEST(Memory, CountsLiveAndPeakBytes) {
  reset_peak_memory();
  const size_t before = memory_stats().current_bytes;
  {
    const Tensor x = zeros({1000}, kFloat64);
    const Tensor view = x[Slice(10)];
    EXPECT_EQ(memory_stats().current_bytes - before, 8000);
  }
  EXPECT_EQ(memory_stats().current_bytes, before);
  EXPECT_GE(memory_stats().peak_bytes - before, 8000);
  reset_peak_memory();
  EXPECT_EQ(memory_stats().peak_bytes, before);
}

TEST(Memory, CachesFreedBlocksUpToALimit) {
  constexpr size_t kMebibyte = 1 << 20;
  empty_cache();
  EXPECT_EQ(memory_stats().cached_bytes, 0);
  for (int repeat = 0; repeat < 5; ++repeat) zeros({kMebibyte}, kUInt8);
  EXPECT_EQ(memory_stats().cached_bytes / kMebibyte, 1);

  set_cache_limit(3 * kMebibyte);
  for (size_t size = kMebibyte / 2; size < 5 * kMebibyte; size += kMebibyte / 2) {
    zeros({size}, kUInt8);
    EXPECT_LE(memory_stats().cached_bytes, 3 * kMebibyte);
  }
  set_cache_limit(0);
  EXPECT_EQ(memory_stats().cached_bytes, 0);
  set_cache_limit(2048 * kMebibyte);
}

}  // namespace
}  // namespace lamina::test
