// Branches, loops, solvers and custom operations as nodes of a graph, under `jit` and under `compile`.
#include <algorithm>
#include <cmath>
#include <sstream>

#include <set>
#include "support/checks.h"

namespace lamina::test {
namespace {

using Unary = std::function<Tensor(const Tensor&)>;

/// The last of `length` steps of x -> sin(x) / 2 + a, whose derivative by `a` tends to 1 / (1 - cos(x) / 2).
Unary contraction(int64_t length, int* calls = nullptr) {
  return [=](const Tensor& a) {
    const auto step = [&](const Tensor& x, const Tensor& /*unused*/) {
      if (calls != nullptr) ++*calls;
      return std::pair(sin(x) / 2 + a, std::tuple());
    };
    return scan(step, a, expand(tensor(0.0), {length})).first;
  };
}

Unary counted_loop(int64_t max_iterations) {
  return [=](const Tensor& x) {
    return while_loop([](const Tensor& y) { return y[0] < 100; },
                      [&](const Tensor& y) { return y + 1 + sin(y) * x / 8; }, x, {.max_iterations = max_iterations});
  };
}

int64_t lines_of(const PrintedGraph& graph) { return std::ranges::count(graph.text, '\n'); }

/// Whether `f` and its derivatives are the same with `jit` inside them, around them and absent, for a batch of scalars.
testing::AssertionResult stages_faithfully(const Unary& f, const Tensor& batch) {
  using Transform = std::function<Unary(const Unary&)>;
  const std::vector<std::pair<const char*, Transform>> transforms = {
      {"vmap", [](const Unary& g) { return vmap(g); }},
      {"vmap of grad", [](const Unary& g) { return vmap(grad(g)); }},
      {"grad of vmap", [](const Unary& g) { return grad(vmap(g)); }},
      {"vmap of jacfwd", [](const Unary& g) { return vmap(jacfwd(g)); }},
      {"vmap of hessian", [](const Unary& g) { return vmap(hessian(g)); }},
      {"vmap of grad of grad", [](const Unary& g) { return vmap(grad(grad(g))); }},
  };
  const Unary jitted = jit(f, batch[0]);
  for (const auto& [name, transform] : transforms) {
    const auto outcome = [&](const Unary& g) { return try_call([&] { return Tensors{g(batch)}; }); };
    const auto expected = outcome(transform(f));
    if (auto result = same_outcome(outcome(transform(jitted)), expected); !result)
      return result << " in " << name << " of jit";
    if (auto result = same_outcome(outcome(jit(transform(f), batch)), expected); !result)
      return result << " in jit of " << name;
    if (auto result = same_outcome(outcome(compile(transform(f))), expected); !result)
      return result << " in compile of " << name;
  }
  return testing::AssertionSuccess();
}

TEST(StagedLoops, HaveAGraphThatDoesNotGrowWithTheirLength) {
  const Tensor batch = tensor({0.3, 0.6});
  const auto size_and_calls = [&](int64_t length) {
    int calls = 0;
    const auto f = jit(vmap(grad(contraction(length, &calls))), batch);
    // Beneath `eval_shape` nothing runs, so a length can be absurd.
    EXPECT_EQ(eval_shape(f, batch).shape(), batch.shape());
    return length > 1000 ? std::pair<int64_t, int>(0, calls) : std::pair(lines_of(explain(f, batch).recorded), calls);
  };
  EXPECT_EQ(size_and_calls(10), size_and_calls(1000));
  EXPECT_EQ(size_and_calls(int64_t{1} << 40).second, size_and_calls(10).second);
  const auto compiled_size = [&](int64_t length) {
    return lines_of(explain(vmap(grad(contraction(length))), batch).optimized);
  };
  EXPECT_EQ(compiled_size(100), compiled_size(1000));
}

TEST(StagedLoops, KeepOnlyTheCarriesForTheGradientOfAScan) {
  constexpr int64_t kLength = 100'000;
  const Tensor a = tensor(0.3);
  const auto f = jit(value_and_grad(contraction(kLength)), a);
  std::pair<Tensor, Tensor> both;
  EXPECT_LT(peak_bytes_of([&] { both = f(a); }), 2 * kLength * sizeof(double));
  EXPECT_TRUE(matches(both.second, 1 / (1 - cos(both.first) / 2)));
}

TEST(StagedLoops, TakeMemoryForTheIterationsThatRan) {
  const Tensor x = linspace(0, 1, 1000, kFloat64);
  const auto total = [](const Tensor& v) { return sum(counted_loop(int64_t{1} << 50)(v)); };
  const auto f = jit(grad(total), x);
  Tensor gradient;
  // It takes about 100 steps.
  EXPECT_LT(peak_bytes_of([&] { gradient = f(x); }), 300 * x.numel() * sizeof(double));
  EXPECT_TRUE(matches(gradient, grad(total)(x)));
}

TEST(StagedLoops, ReportTheExampleThatDoesNotFinish) {
  const Unary f = [](const Tensor& x) { return counted_loop(20)(unsqueeze(x, 0))[0]; };
  EXPECT_ERROR(vmap(jit(f, tensor(0.0)))(tensor({99.5, 0.5})), "(example 1 at level 1)");
  EXPECT_TRUE(stages_faithfully(f, tensor({100.5, 0.5})));
}

TEST(StagedLoops, DoNotTakeAMissingDerivativeForZero) {
  // The slope of the first step is infinite, but its carry is a constant.
  const Unary from_zero = [](const Tensor& a) {
    const auto step = [&](const Tensor& h, const Tensor& /*unused*/) { return std::pair(sqrt(h) + a, h); };
    return sum(scan(step, tensor(0.0), zeros({9})).second);
  };
  EXPECT_TRUE(stages_faithfully(from_zero, tensor({0.5, 2.0})));
  const Unary until_two = [](const Tensor& a) {
    return while_loop([](const Tensor& h) { return h < 2; }, [&](const Tensor& h) { return sqrt(h) + a; }, tensor(0.0));
  };
  EXPECT_TRUE(stages_faithfully(until_two, tensor({0.75, 1.5, 3.0})));
}

TEST(StagedLoops, DrawOtherNumbersAtEachStep) {
  const auto walk = [](const Tensor& x) {
    const auto step = [](const Tensor& h, const Tensor& /*unused*/) {
      const Tensor noise = randn({}, kFloat64);
      return std::pair(h * noise, noise);
    };
    return scan(step, x, zeros({5}));
  };
  const auto f = jit(walk, tensor(1.0));
  const auto [slope, steps] = grad([&](const Tensor& x) {
    const auto [last, all] = f(x);
    return WithAux{last, all};
  })(tensor(2.0));
  EXPECT_TRUE(matches(slope, prod(steps)));
  Numbers numbers = values_of(cat({steps, f(tensor(1.0)).second}));
  std::ranges::sort(numbers);
  EXPECT_EQ(std::ranges::adjacent_find(numbers), numbers.end());
}

TEST(StagedLoops, DrawOtherNumbersAtEachStepOfLoopsWithinLoops) {
  const auto inner = [](const Tensor& h, const Tensor& /*x*/) { return std::pair(h, rand({}, kFloat64)); };
  const auto outer = [&](const Tensor& h, const Tensor& /*x*/) { return scan(inner, h, zeros({20})); };
  const auto f = [&](const Tensor& x) { return scan(outer, x, zeros({20})).second; };
  const Numbers draws = values_of(jit(f, zeros({}))(zeros({})));
  EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 400);
}

TEST(StagedLoops, CanTakeNoStepsInsideACheckpoint) {
  const auto f = [](const Tensor& x) {
    const auto step = [](const Tensor& h, const Tensor& u) { return std::pair(h, h * u); };
    return sum(x) + sum(scan(step, x, zeros({0, 2})).second);
  };
  const Tensor x = tensor({1.0F, 2.0F});
  EXPECT_TRUE(holds(compile(value_and_grad(checkpoint(f)))(x).first, {}, {3}));
  EXPECT_TRUE(holds(jit(value_and_grad(checkpoint(f)), x)(x).first, {}, {3}));
}

TEST(StagedBranches, KeepAnExampleFromTheBranchThatItDoesNotTake) {
  const Tensor table = tensor({1.0, 2.0});
  const Unary f = [&](const Tensor& x) {
    const auto inside = [&] {
      check(x >= 0, "negative");
      return sqrt(x) * table[x.to(kInt64)];
    };
    return cond(logical_and(x > 0, x < 2), inside, [&] { return log(abs(x - 1)); });
  };
  for (const Tensor& batch : {tensor({-3.0, 1.0, 0.0, 7.0, 0.5}), tensor({-3.0, 7.0}), tensor({1.0, 0.5})}) {
    EXPECT_TRUE(stages_faithfully(f, batch));
  }
}

TEST(StagedBranches, GiveASharedTensorTheGradientOfOnlyTheExamplesThatUseIt) {
  const Tensor batch = tensor({-1.0, 4.0, 0.0});
  const auto total = [&](const Tensor& w) {
    return sum(
        vmap([&](const Tensor& x) { return cond(x > 0, [&] { return sqrt(w * x); }, [&] { return w * x; }); })(batch));
  };
  EXPECT_TRUE(holds(jit(grad(total), tensor(0.0))(tensor(4.0)), {}, {-0.5}));
  EXPECT_TRUE(holds(grad(jit(total, tensor(0.0)))(tensor(4.0)), {}, {-0.5}));
}

TEST(StagedBranches, PrintOnlyForTheExamplesThatTakeThem) {
  std::ostringstream out;
  const Unary f = [&](const Tensor& x) {
    return cond(x > 0, [&] { return debug_print("x", x, out), sin(x); }, [&] { return x; });
  };
  const Tensor batch = tensor({-1.0, 4.0, 0.0, 2.0});
  vmap(grad(f))(batch);
  const std::string once = out.str();
  jit(vmap(grad(f)), batch)(batch);
  vmap(grad(jit(f, batch[0])))(batch);
  EXPECT_EQ(out.str(), once + once + once);
}

TEST(StagedBodies, AreRefusedUnderJitIfTheyDependOnChangingState) {
  const Tensor x = tensor(1.0);
  double factor = 1;
  const auto changing = [&](const Tensor& y) { return y * ++factor; };
  const std::vector<Unary> users = {
      [&](const Tensor& v) { return while_loop([](const Tensor& y) { return y < 1e9; }, changing, v); },
      [&](const Tensor& v) {
        return scan([&](const Tensor& y, const Tensor& t) { return std::pair(changing(y), t); }, v, zeros({12})).first;
      },
      [&](const Tensor& v) { return cond(v > 0, changing, sin, v); },
  };
  for (const Unary& f : users) {
    EXPECT_ERROR(jit(f, x), "depends on C++ state that changes");
    factor = 1;
    const Tensor expected = f(x);
    factor = 1;
    EXPECT_TRUE(matches(compile(f)(x), expected));
  }
}

Tensor halved_until_small(const Tensor& x) {
  return cond(x > 1, [&] { return halved_until_small(x / 2); }, [&] { return x; });
}

TEST(StagedBodies, CanRecurseOnlyOutsideJit) {
  EXPECT_TRUE(holds(compile(vmap(halved_until_small))(tensor({12.0, 0.5})), {2}, {0.75, 0.5}));
  EXPECT_ERROR(jit(halved_until_small, tensor(1.0)), "write it as a while_loop");
}

TEST(CompiledLoops, NoticeAStepThatDiffersFromThoseBefore) {
  const Unary f = [](const Tensor& a) {
    int count = 0;
    Tensors kept;
    const auto step = [&](const Tensor& h, const Tensor& t) {
      ++count;
      if (count == 45) kept.push_back(h * t);
      return std::pair(count == 20 ? cos(h) : sin(h * a + t) * (count > 30 ? 0.5 : 0.25), h);
    };
    const Tensor history = scan(step, a, linspace(0, 1, 60, kFloat64)).second;
    return sum(history) + kept.at(0);
  };
  const Tensor batch = tensor({0.3, -0.8});
  EXPECT_TRUE(compiles_faithfully([&](const Tensors& x) { return Tensors{f(x[0][0]), vmap(grad(f))(x[0])}; }, {batch}));
}

TEST(CompiledGradients, AreOptimisedEvenIfCompileIsInside) {
  const Tensor batch = randn({64, 256});
  const auto norms = [&](const Tensor& scale) {
    const auto loss = [](const Tensor& w, const Tensor& x) { return sum(tanh(linear(x, w))); };
    const Tensor w = scale * sin(reshape(arange(256 * 256), {256, 256})) / 16;
    return sum(square(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(w, batch)));
  };
  const Tensor scale = tensor(0.5F);
  const size_t eager = peak_bytes_of([&] { grad(norms)(scale); });
  EXPECT_LE(peak_bytes_of([&] { grad(compile(norms))(scale); }), eager);
  EXPECT_TRUE(near(values_of(grad(compile(norms))(scale)), values_of(grad(norms)(scale)), 1e-4));
}

TEST(StagedRules, DoNotDependOnTheTransformsThatWereRunning) {
  const Tensor batch = tensor({0.3, 1.1});
  const Unary root = [](const Tensor& a) {
    return newton([&](const Tensor& x) { return x * x * x + x - a; }, tensor(0.0));
  };
  const Unary limit = [](const Tensor& a) {
    return fixed_point([&](const Tensor& x) { return 0.01 * cos(x) + a; }, a, {.rtol = 1e-15});
  };
  const Unary repeated = [](const Tensor& a) {
    return sum(linalg::matrix_function(eye(2, kFloat64) + (a - 0.3) * tensor({{1.0, 2.0}, {2.0, -1.0}}), exp));
  };
  const auto halving = [](const Tensor& dy, const Tensor& /*y*/, const Tensor& x) { return dy * x / 2; };
  const Unary ruled = custom_op("ruled", [](const Tensor& x) { return floor(x); }).with_vjp(halving);
  const Unary recomputed = checkpoint([](const Tensor& x) { return sin(sin(x)); });
  for (const Unary& f : {root, limit, repeated, ruled, recomputed}) EXPECT_TRUE(stages_faithfully(f, batch));
}

TEST(StagedRules, CanHoldAKernelThatReadsElements) {
  const auto kernel = [](const Tensor& x) { return tensor(std::tgamma(x.item<double>())); };
  const auto slope = [](const Tensor& dy, const Tensor& y, const Tensor& x) { return dy * y * digamma(x); };
  const auto gamma = custom_op("gamma", kernel).with_vjp(slope);
  const auto f = jit([&](const Tensor& x) { return log(gamma(x + 1)); }, tensor(0.0));
  EXPECT_TRUE(matches(f(tensor(3.0)), log(tensor(6.0))));
  EXPECT_TRUE(matches(grad(f)(tensor(3.0)), digamma(tensor(4.0))));
  EXPECT_ERROR(vmap(f)(ones({2}, kFloat64)), "with_vmap");
}

}  // namespace
}  // namespace lamina::test
