#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <lamina/lamina.h>

#include <thread>
#include <vector>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using testing::HasSubstr;
using testing::Not;

/// Around the width of each vector, and of two.
constexpr int64_t kSizes[] = {1, 2, 3, 7, 8, 9, 17, 33};

TEST(GeneratedLoops, CountEachElementOnceWhateverTheSize) {
  Sampler sampler("sizes");
  const auto f = [](const Tensors& x) {
    const Tensor y = tanh(matmul(x[0], x[1]));
    return Tensors{y, sum(y), sum(y * y, 0), amax(y, 1), argmin(y, 0), cumsum(y, 0), cat({y, -y}), softmax(y, 1)};
  };
  for (const int64_t rows : kSizes) {
    const DType dtype = rows % 2 == 0 ? kFloat32 : kFloat64;
    const int64_t columns = kSizes[sampler.below(std::ssize(kSizes))];
    EXPECT_TRUE(
        jits_faithfully(f, {sampler.uniform({rows, 11}, dtype, -1, 1), sampler.uniform({11, columns}, dtype, -1, 1)}))
        << rows;
  }
}

TEST(GeneratedLoops, ComputeWhatIsPaddedInsideItsMargins) {
  Sampler sampler("margins");
  const auto smooth = [](const Tensor& u) {
    const Tensor inner = sin(u);
    const Tensor wide = pad(inner, {2, 0, 1, 3});
    const Tensor corner = narrow(narrow(wide, 0, 0, u.size(0)), 1, 1, u.size(1));
    return Tensors{corner + inner * sum(pad(inner, {0, 0, 0, 1})) / u.numel(), wide};
  };
  const auto f = [&](const Tensors& x) {
    const auto step = [&](const Tensor& u, const Tensor& /*unused*/) {
      const Tensors next = smooth(u);
      return std::pair(next[0], next[1]);
    };
    const auto [last, all] = vmap([&](const Tensor& u) { return scan(step, u, zeros({6})); })(x[0]);
    return Tensors{last, all, smooth(x[0][0])[1],
                   grad([&](const Tensor& u) { return sum(smooth(u)[0] * u); })(x[0][0])};
  };
  for (const Shape& shape : {Shape{1, 50, 47}, Shape{9, 10, 3}, Shape{2, 2, 33}})
    EXPECT_TRUE(jits_faithfully(f, {sampler.uniform(shape, kFloat64)})) << shape;
}

TEST(GeneratedLoops, DoNotLetALongSumDrift) {
  const auto mean_square = [](const Tensor& x) { return sum(x * x) / x.numel(); };
  const Tensor x = full({3'000'001}, 0.3, kFloat32);
  const auto jitted = internal::jit_with({.ignores_cost = true, .code = internal::Code::kNative}, mean_square, x);
  EXPECT_TRUE(has_digits(jitted(x), {0.09}, 2e-6));
}

/// The steps of Collatz's sequence down to 1, which must never see another example's number, or its own after the end.
Tensor collatz(const Tensor& start) {
  using State = std::pair<Tensor, Tensor>;
  const auto step = [](const State& s) {
    check(s.first > 1, "a finished example took a step");
    const auto halve = [&] { return check(eq(remainder(s.first, 2), 0), "odd"), floor_divide(s.first, 2); };
    return State(cond(eq(remainder(s.first, 2), 0), halve, [&] { return 3 * s.first + 1; }), s.second + 1);
  };
  return while_loop([](const State& s) { return s.first > 1; }, step, State(start, tensor(0))).second;
}

TEST(GeneratedLoops, LetEachLaneLeaveWhenItIsDone) {
  for (const int64_t size : kSizes) {
    const Tensor starts = arange(1, size + 1, kInt64);
    Numbers expected(size);
    for (int64_t start = 1; start <= size; ++start) {
      for (int64_t n = start; n > 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) ++expected[start - 1];
    }
    // It would hide a failed check by running the kernels, but this cannot.
    RealTimeFunction steps(jit(vmap(collatz), starts));
    std::vector<int64_t> counts(size);
    EXPECT_STREQ(steps(starts.to_vector<int64_t>(), counts).message(), "");
    EXPECT_EQ(Numbers(counts.begin(), counts.end()), expected);
  }
  const Tensor starts = reshape(arange(1, 46, kInt64), {5, 9});
  EXPECT_TRUE(jits_faithfully([](const Tensors& x) { return Tensors{vmap(vmap(collatz))(x[0])}; }, {starts}));
}

TEST(GeneratedLoops, NameTheExampleWithABadIndexOrAFailedCheck) {
  const auto look_up = [](const Tensor& row, const Tensor& index) {
    check(row[0] < 100, "too large");
    return sin(row[index]) + 1;
  };
  const Tensor rows = rand({37, 20});
  const Tensor indices = remainder(arange(37, kInt64), 20);
  const auto jitted = jit(vmap(look_up), rows, indices);
  EXPECT_TRUE(matches(jitted(rows, indices), vmap(look_up)(rows, indices)));
  EXPECT_ERROR(jitted(rows, index_put(indices, {35}, tensor(int64_t{1} << 40))), "(example 35 at level 1)");
  EXPECT_ERROR(jitted(index_put(rows, {36, 0}, tensor(1e3F)), indices), "too large (example 36 at level 1)");
}

TEST(GeneratedLoops, FillACarriedArrayInPlace) {
  constexpr int64_t kLength = 300'000;
  const auto fill = [](const Tensor& values) {
    const auto step = [](const Tensor& filled, const Tensor& i) {
      return std::pair(index_put(filled, {i}, filled[i - 1] + 1), std::tuple());
    };
    return scan(step, values, arange(1, kLength, kInt64)).first;
  };
  const Tensor start = zeros({kLength}, kFloat64);
  const auto jitted = jit(fill, start);
  ASSERT_THAT(explain(jitted, start).loops, Not(HasSubstr("    copy")));
  EXPECT_TRUE(matches(jitted(start), arange(kLength, kFloat64)));
}

TEST(GeneratedLoops, KeepLargeCarriesApartWhenTheyTradePlaces) {
  const auto f = [](const Tensors& x) {
    using Pair = std::pair<Tensor, Tensor>;
    const auto step = [](const Pair& s, const Tensor& i) {
      return std::pair(Pair(flip(s.second, {0}), index_put(s.first, {i}, sum(s.second))), s.first);
    };
    const auto [last, history] = scan(step, Pair(x[0], x[1]), arange(5, kInt64));
    return Tensors{last.first, last.second, history};
  };
  EXPECT_TRUE(jits_faithfully(f, {linspace(0, 1, 300, kFloat64), linspace(2, 3, 300, kFloat64)}));
}

TEST(GeneratedLoops, DoNotRepeatARecurrenceForEachRowOfAnotherCarry) {
  const auto f = [](const Tensor& w) {
    using Pair = std::pair<Tensor, Tensor>;
    const auto step = [&](const Pair& s, const Tensor& /*x*/) {
      return std::pair(Pair(s.first + outer(s.second, s.second), tanh(matmul(w, s.second))), std::tuple());
    };
    return scan(step, Pair(w, w[0]), zeros({10})).first.first;
  };
  const Tensor w = Sampler("recurrence").uniform({60, 60});
  const auto jitted = jit(f, w);
  EXPECT_TRUE(matches(jitted(w), f(w)));
  EXPECT_THAT(explain(jitted, w).loops, HasSubstr("\n  scan 10 steps"));
}

TEST(GeneratedLoops, PassValuesBetweenThePiecesOfLongCode) {
  const auto long_step = [](const Tensor& x, const Tensor& rate) {
    Tensors values = unbind(x);
    for (int i = 0; i < 1200; ++i)
      values[i % 7] = values[(i + 3) % 7] * values[i * 5 % 7] * rate + (0.1 - values[i % 7] / 4);
    return std::pair(stack(values), values[0]);
  };
  const auto f = vmap([&](const Tensor& x) { return scan(long_step, x, tensor({0.5, 0.25, 0.75})).second; });
  const Tensor x = reshape(linspace(0, 1, 7 * 19, kFloat64), {19, 7});
  EXPECT_TRUE(matches(jit(f, x)(x), f(x)));
}

TEST(GeneratedLoops, SolveAndFactorWithEachExamplesOwnPivots) {
  Sampler sampler("matrices");
  const auto f = [](const Tensors& x) {
    const Tensor square = matmul(x[0], transpose(x[0], -1, -2)) + eye(x[0].size(-1), kFloat64);
    const auto [q, r] = linalg::qr(x[0]);
    const auto solved = [&](const Tensor& a) { return sum(linalg::solve(a, square)) + sum(linalg::det(a)); };
    return Tensors{grad(solved)(x[0]), linalg::slogdet(x[0]).logabsdet, linalg::cholesky(square), q, r};
  };
  for (const int64_t side : {2, 3, 6})
    EXPECT_TRUE(jits_faithfully(f, {sampler.uniform({9, side, side}, kFloat64, -1, 1)})) << side;
  EXPECT_TRUE(jits_faithfully(f, {cat({eye(2, kFloat64)[kNewAxis], ones({4, 2, 2}, kFloat64)})}));

  const auto determinant = [](const Tensor& d) { return linalg::det(diag_embed(d)); };
  const Tensor diagonal = tensor({1e200, 1e200, 1e-300});
  EXPECT_TRUE(has_digits(jit(determinant, diagonal)(diagonal), {1e100}));
}

TEST(GeneratedLoops, AreExplainedWithTheirAssembly) {
  const auto f = [](const Tensor& rate) {
    return scan([&](const Tensor& h, const Tensor& /*x*/) { return std::pair(rate * h + 1, std::tuple()); }, rate,
                zeros({500}))
        .first;
  };
  const Tensor rates = rand({64});
  const Explanation explanation = explain(jit(vmap(f), rates), rates);
  EXPECT_THAT(explanation.optimized.text, HasSubstr("Native"));
  EXPECT_THAT(explanation.loops,
              testing::ContainsRegex("for each of 64, [0-9]+ lanes at a time.*scan 500 steps: 2 operations"));
  EXPECT_THAT(explanation.assembly, HasSubstr("mul"));
}

TEST(GeneratedLoops, CanBeSharedBySixteenThreads) {
  const auto f = vmap(collatz);
  const Tensor starts = arange(1, 200, kInt64);
  const auto jitted = jit(f, starts);
  Tensors results(16);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (int i = 0; i < std::ssize(results); ++i) threads.emplace_back([&, i] { results[i] = jitted(starts + i); });
  }
  const Tensor expected = f(arange(1, 216, kInt64));
  for (int i = 0; i < std::ssize(results); ++i) EXPECT_TRUE(matches(results[i], narrow(expected, 0, i, 199)));
}

}  // namespace
}  // namespace lamina::test
