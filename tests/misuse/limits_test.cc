// Large allocations fail in this program, so an error that names a limit came before any large piece of work.
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include "support/checks.h"

namespace lamina::test {
namespace {

constexpr int64_t kBillion = int64_t{1} << 30;

Tensor expanded(const Shape& shape) { return expand(ones({}), shape); }

Shape all_sizes(int rank, int64_t size) { return std::vector<int64_t>(rank, size); }

testing::AssertionResult is_too_large(const std::string& name, absl::FunctionRef<void()> body) {
  const testing::AssertionResult named = throws(body, name + ": shape [");
  return named ? throws(body, "is too large: a tensor can have at most 2^56 elements") : named;
}

#define EXPECT_TOO_LARGE(name, ...) EXPECT_TRUE(is_too_large(#name, [&] { name(__VA_ARGS__); }))

TEST(Limits, AShapeThatOverflowsIsRefusedBeforeAnyWork) {
  const Tensor matrix = ones({2, 2});
  const Tensor row = expanded({kBillion});
  const Tensor column = expanded({kBillion, 1});
  EXPECT_TOO_LARGE(zeros, {4 * kBillion, 4 * kBillion});
  EXPECT_TOO_LARGE(zeros, {0, INT64_MAX});
  EXPECT_TOO_LARGE(randn, {kBillion, kBillion});
  EXPECT_TOO_LARGE(eye, kBillion);
  EXPECT_TOO_LARGE(arange, kBillion * kBillion);
  EXPECT_TOO_LARGE(linspace, 0, 1, INT64_MAX);
  EXPECT_TOO_LARGE(reshape, zeros({0}), {4 * kBillion, 4 * kBillion});
  EXPECT_TOO_LARGE(expand, matrix, {kBillion, kBillion, 2, 2});
  EXPECT_TOO_LARGE(repeat, matrix, {kBillion, kBillion});
  EXPECT_TOO_LARGE(repeat_interleave, matrix, INT64_MAX);
  EXPECT_TOO_LARGE(pad, matrix, {0, kBillion, 0, kBillion});
  EXPECT_TOO_LARGE(cat, std::vector(256, expanded({int64_t{1} << 56})));
  EXPECT_TOO_LARGE(block_diag, std::vector(256, expanded({int64_t{1} << 56})));
  EXPECT_TOO_LARGE(one_hot, tensor({0, 1}), INT64_MAX);
  EXPECT_TOO_LARGE(one_hot, tensor({INT64_MAX}));
  EXPECT_TOO_LARGE(unfold, row, 0, kBillion / 2, 1);
  EXPECT_TOO_LARGE(diag_embed, row);
  EXPECT_TOO_LARGE(meshgrid, {row, row});
  EXPECT_TOO_LARGE(interpolate, matrix[kNewAxis], {.size = {kBillion, kBillion}});
  EXPECT_TOO_LARGE(adaptive_avg_pool2d, matrix[kNewAxis], kBillion);
  EXPECT_TOO_LARGE(conv_transpose1d, zeros({0, 1}), zeros({0, 4, 1}), {}, {.groups = int64_t{1} << 62});
  EXPECT_TOO_LARGE(kron, row, row);
  EXPECT_TOO_LARGE(kron, expanded({1024 * kBillion}), expanded({1024 * kBillion}));
  EXPECT_TOO_LARGE(tril_indices, kBillion, kBillion);
  EXPECT_TOO_LARGE(fft::fft, matrix, INT64_MAX);
  EXPECT_TOO_LARGE(outer, row, row);
  EXPECT_TOO_LARGE(add, row, column);
  EXPECT_TOO_LARGE(broadcast_shapes, row.shape(), column.shape());
  EXPECT_ERROR(compile(outer)(row, row), "is too large");
  EXPECT_ERROR(pad(matrix, {INT64_MAX, INT64_MAX}), "pad: amounts");
}

TEST(Limits, RankIsAtMostThirtyTwo) {
  const Tensor deepest = ones(all_sizes(kMaxRank, 1));
  EXPECT_TRUE(holds(sum(deepest + deepest), {}, {2}));
  EXPECT_ERROR(ones(all_sizes(kMaxRank + 1, 1)), "ones: a tensor can have at most 32 dims");
  EXPECT_ERROR(unsqueeze(deepest, 0), "unsqueeze: a tensor can have at most 32 dims");
  EXPECT_ERROR(tensordot(deepest, deepest, 0), "tensordot: a tensor can have at most 32 dims");
  EXPECT_ERROR(vmap([&](const Tensor& x) { return x + deepest; })(ones({2})), "counting one for each vmap");
}

TEST(Limits, CountsThatCostNoMemoryAreBounded) {
  EXPECT_ERROR(unbind(expanded({kBillion})), "unbind: there can be at most 2^24 pieces");
  EXPECT_ERROR(split(zeros({kBillion, 0}), 1), "split: there can be at most 2^24 pieces");
  EXPECT_ERROR(chunk(zeros({0}), kBillion), "chunk: there can be at most 2^24 pieces");
  EXPECT_ERROR(diff(zeros({0, kBillion}), INT32_MAX), "diff: n must be from 0 to 65536");
  EXPECT_ERROR(max_pool2d(expanded({1, 1 << 16, 1 << 16}), 1 << 16), "max_pool2d: a window can have at most 2^31 - 1");
  EXPECT_EQ(linalg::qr(zeros({0, kBillion * 1024})).r.shape(), Shape(0, kBillion * 1024));
  EXPECT_TRUE(to_string(expanded(all_sizes(kMaxRank, 2))).starts_with("tensor(..., shape=[2, 2,"));
}

TEST(Limits, SolversAndDerivativesRefuseWhatWouldNeverEnd) {
  using Function = std::function<Tensor(const Tensor&)>;
  const Tensor x = ones({2});
  const Function total = [](const Tensor& y) { return sum(y); };
  const Function running = [](const Tensor& y) { return cumsum(y, 0); };
  const Function dense = [](const Tensor& y) { return y * sum(y); };
  for (const Function& f : {running, dense}) {
    EXPECT_ERROR(internal::sparse_derivative({}, /*is_hessian=*/false, nullptr, f, expanded({100'000})),
                 "is too dense");
  }
  EXPECT_ERROR(jet(total, x, std::vector(33, x)), "jet: the series has 33 terms, and the limit is 32");
  EXPECT_ERROR(laplacian(total)(expanded({100'000})), "laplacian: out of memory");
  EXPECT_ERROR(fixed_point(running, x, {.anderson_history = INT64_MAX}), "must be from 0 to 100");
  EXPECT_ERROR(attribution::Projection(x, {.length = kBillion}), "must be from 1 to 2^24");
  EXPECT_ERROR(privacy::noise_multiplier({.epsilon = 1, .sampling_rate = 0.5, .steps = INT64_MAX, .delta = 1e-5}),
               "from 0 to 1e9");
}

TEST(Limits, ALackOfMemoryIsAnError) {
  const Tensor huge = expanded({1 << 20, 1 << 20});
  EXPECT_EQ(try_call([] { return zeros({kBillion}); }).status().code(), absl::StatusCode::kResourceExhausted);
  EXPECT_ERROR(linalg::det(huge), "linalg::det: out of memory");
  EXPECT_ERROR(nonzero(huge), "nonzero: out of memory");
}

// A call by name refuses these before the operation sees them.
TEST(Limits, AnUndefinedTensorIsRefusedByName) {
  EXPECT_ERROR(zeros_like(Tensor()), "zeros_like: got an undefined tensor");
  EXPECT_ERROR(-Tensor(), "neg: got an undefined tensor");
  EXPECT_ERROR(linear(ones({2}), ones({2, 2}), Tensor()), "linear: got an undefined tensor");
  EXPECT_ERROR(cat({ones({2}), Tensor()}), "cat: got an undefined tensor");
  EXPECT_ERROR(ones({2})[Tensor()], "index: got an undefined tensor");
}

TEST(Limits, AListByNameThatOutgrowsMemoryIsAnError) {
  EXPECT_ERROR(schema::call("split", {expand(tensor(true), {1 << 19}), 1}), "split: out of memory");
}

}  // namespace
}  // namespace lamina::test
