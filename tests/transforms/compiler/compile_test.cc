#include <lamina/transforms/compiler/plan_cache.h>

#include <cmath>
#include <numbers>
#include <sstream>
#include <thread>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using internal::plan_cache_stats;

Tensor cube(const Tensor& x) { return x * x * x; }

int count_of(const std::string& text, const std::string& word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

TEST(Compile, FollowsCapturesAndNumbersThatChange) {
  Tensor weight = tensor(2.0);
  const auto f = compile([&](const Tensor& x, double power) { return weight * pow(x, power); });
  for (const double power : {2.0, 3.0, 0.5, 2.0, 0.0, 1.0}) {
    weight = weight + 1;
    const double w = weight.item<double>();
    EXPECT_TRUE(holds(f(tensor(4.0), power), {}, {w * std::pow(4, power)}));
    EXPECT_TRUE(holds(grad(f)(tensor(4.0), power), {}, {w * power * std::pow(4, power - 1)}));
    EXPECT_TRUE(holds(grad(grad(f))(tensor(4.0), power), {}, {w * power * (power - 1) * std::pow(4, power - 2)}));
  }
}

TEST(Compile, DifferentiatesWhatItCaptures) {
  const auto f = [](const Tensor& w) { return compile([&](const Tensor& x) { return w * w * x; })(tensor(3.0)); };
  EXPECT_TRUE(holds(vmap(grad(f))(tensor({1.0, 2.0})), {2}, {6, 12}));
  EXPECT_TRUE(holds(grad(compile(vmap(f)))(tensor({1.0, 2.0})), {2}, {6, 12}));
  EXPECT_TRUE(holds(compile(vmap(compile(jacfwd(compile(f)))))(tensor({1.0, 2.0})), {2}, {6, 12}));
}

TEST(Compile, KeepsEveryOrderOfAMatrixFunction) {
  const auto f = [](const Tensor& t) {
    return linalg::matrix_function(4 * eye(2, kFloat64) + t * tensor({{0.0, 1}, {1, 0}}), sqrt)[{0, 0}];
  };
  EXPECT_TRUE(holds(grad(grad(compile(f)))(tensor(0.0)), {}, {-1.0 / 32}));
  EXPECT_TRUE(holds(grad(grad(checkpoint(f)))(tensor(0.0)), {}, {-1.0 / 32}));
}

TEST(Compile, IsInvisibleToIntrospection) {
  const auto inspect = [](const Tensor& x) {
    EXPECT_EQ(layers(x * 2), (std::vector<TensorLayer>{{LayerKind::kGradTracking, 2}, {LayerKind::kBatched, 1, 0}}));
    EXPECT_EQ(interpreter_stack().size(), 2);
    EXPECT_EQ(current_level(), 2);
    return x;
  };
  compile(vmap(compile(grad(compile(inspect)))))(ones({2}));
  compile([](const Tensor& x) {
    EXPECT_FALSE(is_functorch_tensor(x) || current_level());
    EXPECT_EQ(to_string(unwrap(x)), "tensor(traced, shape=[2], dtype=float32)");
  })(ones({2}));
}

TEST(Compile, RefusesToReadWhatDependsOnItsArguments) {
  const Tensor captured = tensor(2.0);
  EXPECT_ERROR(compile([](const Tensor& x) { return (x + 1).item<double>(); })(captured),
               "item: cannot read a value that compile is tracing");
  EXPECT_ERROR(grad(compile([](const Tensor& x) { return x == x ? x : -x; }))(captured), "tracing");
  EXPECT_EQ(compile([&] { return (captured + 1).item<double>(); })(), 3);
}

TEST(Compile, ReusesItsPlanAndBoundsTheCache) {
  const auto step = compile([](const Tensor& x, double rate) { return x - rate * sin(x) + 0.25 * rand({3}); });
  step(ones({3}), 0.1);
  const size_t misses = plan_cache_stats().misses;
  for (int i = 1; i < 20; ++i) step(full({3}, i), 0.1 / i);
  EXPECT_EQ(plan_cache_stats().misses, misses);
  for (size_t size = 1; size < 2 * internal::kMostCachedPlans; ++size) compile(sin)(ones({size}));
  EXPECT_EQ(plan_cache_stats().plans, internal::kMostCachedPlans);
}

TEST(Compile, DrawsAfreshAndAsWithout) {
  const auto f = vmap([](const Tensor& x) { return dropout(x, 0.5) + randn({40}); }, {.randomness = kDifferent});
  const auto twice = [](const auto& g) {
    manual_seed(5);
    const Tensor first = g(ones({30, 40}));
    return stack({first, g(ones({30, 40}))});
  };
  const Tensor draws = twice(compile(f));
  EXPECT_TRUE(matches(draws, twice(f)));
  EXPECT_FALSE(draws[0] == draws[1]);
}

TEST(Compile, KeepsErrorsOfUnusedResults) {
  const auto unused = [](auto f) { return compile([f](const Tensor& x) { return f(x), x; }); };
  EXPECT_ERROR(vmap(unused([](const Tensor& x) { check(x > 0, "positive"); }))(tensor({1, -2})),
               "check: positive (example 1 at level 1)");
  EXPECT_ERROR(unused([](const Tensor& i) { return ones({2})[i]; })(tensor(2)), "index: index 2 is out of range");
  EXPECT_ERROR(unused([](const Tensor& i) { return scatter_add(ones({2}), 0, i, ones({1})); })(tensor({2})),
               "out of range");
  EXPECT_ERROR(unused([](const Tensor& i) { return floor_divide(1, i); })(tensor(0)), "division by zero");
  EXPECT_ERROR(unused([](const Tensor& a) { return linalg::cholesky(a); })(-eye(2)), "not positive definite");
}

TEST(Compile, LosesNothingWhenItFails) {
  Tensor stored;
  const auto f = compile([&](const Tensor& x) {
    stored = x + 1;
    check(x > 0, "positive");
    return matmul(x, x);
  });
  EXPECT_ERROR(f(tensor(1.0)), "matmul: ");
  EXPECT_TRUE(holds(stored, {}, {2}));
  EXPECT_ERROR(f(tensor(-1.0)), "check: positive");
  EXPECT_ERROR(stored + 1, "never computed");
  EXPECT_TRUE(holds(compile(cube)(tensor(2.0)), {}, {8}));
}

TEST(Compile, RunsKernelsBuffersAndDebuggingInOrder) {
  const auto raw = custom_op("raw", [](const Tensor& x) { return tensor(2 * x.item<double>()); });
  Buffer buffer({}, kFloat64);
  copy_into(buffer, tensor(10.0));
  std::ostringstream out;
  const Tensor y = compile([&](const Tensor& x) {
    const Tensor before = x + buffer.view();
    copy_into(buffer, tensor(20.0));
    debug_print("before", before, out);
    return raw(before) + buffer.view();
  })(tensor(1.0));
  EXPECT_TRUE(holds(y, {}, {42}));
  EXPECT_EQ(out.str(), "before: tensor(11., dtype=float64)\n");
  EXPECT_ERROR(compile([&](const Tensor& x) { copy_into(buffer, x); })(y), "tracing");
  const Tensor copy = compile([](const Tensor& x) { return x * 1; })(buffer.view());
  copy_into(buffer, tensor(30.0));
  EXPECT_TRUE(holds(copy, {}, {20}));
  EXPECT_EQ(eval_shape(compile(cube), y).device(), kMeta);
  const AnomalyMode mode;
  EXPECT_ERROR(compile(grad(log))(tensor(-1.0)), "log: this operation produced NaN");
}

TEST(Compile, ComputesALongRecordingInParts) {
  const auto step = [](const Tensor& h, const Tensor& x) { return std::pair(sin(h + x), h); };
  const auto f = grad([&](const Tensor& xs) { return sum(scan(step, tensor(0.0), xs).second); });
  const Tensor xs = Sampler("long").uniform({4000});
  EXPECT_TRUE(matches(compile(f)(xs), f(xs)));
}

TEST(Compile, WorksOnManyThreadsAtOnce) {
  const auto f = compile(vmap(grad([](const Tensor& x) { return sum(x * sin(x)); })));
  std::array<std::jthread, 8> threads;
  for (int thread = 0; thread < 8; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      for (int size = 1; size < 20; ++size) {
        const Tensor x = full({20 * size, 5}, thread, kFloat64);
        EXPECT_TRUE(matches(f(x), sin(x) + x * cos(x)));
      }
    });
  }
}

TEST(Passes, RemoveDeadRepeatedAndConstantWork) {
  const auto f = [](const Tensor& x) {
    tanh(x);
    const Tensor same = transpose(transpose(reshape(flatten(x), {2, 3}), 0, 1), 0, 1);
    return exp(same) + exp(expand(x * 1, {2, 3})) * cos(ones({3}) + 1);
  };
  const Explanation graphs = explain(f, ones({2, 3}));
  EXPECT_EQ(count_of(graphs.recorded.text, " exp("), 2);
  EXPECT_EQ(count_of(graphs.recorded.text, "Permute"), 2);
  EXPECT_EQ(count_of(graphs.optimized.text, " = "), 1) << graphs.optimized.text;
  EXPECT_EQ(count_of(graphs.optimized.text, "Fused{exp mul add;"), 1);
  EXPECT_TRUE(matches(compile(f)(ones({2, 3})), f(ones({2, 3}))));
}

TEST(Explain, KeepsAMessageAsText) {
  const Explanation graphs = explain([](const Tensor& x) { check(x > 0, "a \"]; b -> c \\\n&lt;"); }, tensor(1));
  EXPECT_EQ(count_of(graphs.optimized.text, "\n"), 4) << graphs.optimized.text;
  EXPECT_TRUE(graphs.optimized.graphviz.starts_with("digraph"));
  EXPECT_EQ(count_of(graphs.optimized.graphviz, R"(\"a \\\"]; b -> c \\\\\\n&amp;lt;\")"), 1)
      << graphs.optimized.graphviz;
}

TEST(Fusion, AgreesWithEagerOnEveryLayout) {
  const auto f = [](const Tensors& x) {
    const Tensor y = where(x[0] > x[1], tanh(x[0] * x[2]), x[1].to(kFloat32)) + x[2];
    return Tensors{y,
                   y > 0,
                   sum(square(y), 0),
                   amax(2 * y, {1, 2}),
                   sum(y * x[1], {0, 2}, true),
                   sum(cos(y)),
                   sum((y > 1) * 3, -1)};
  };
  Sampler sampler("layouts");
  for (int trial = 0; trial < 60; ++trial) {
    constexpr std::array kSizes = {1, 2, 3, 7, 16, 33, 70, 300, 1100};
    Shape shape;
    do {
      shape = {kSizes[sampler.below(9)], kSizes[sampler.below(9)], kSizes[sampler.below(9)]};
    } while (internal::numel_of(shape) > 60'000);
    Tensors arguments;
    for (int i = 0; i < 3; ++i) {
      const Shape own = i == 0 ? shape : internal::with_size(shape, static_cast<int>(sampler.below(3)), 1);
      arguments.push_back(trial % 2 == 0 ? sampler.uniform(own) : sampler.scatter(sampler.uniform(own)));
    }
    ASSERT_TRUE(compiles_faithfully(f, arguments)) << shape;
  }
}

TEST(Fusion, MakesOneProgramOfASmallJacobianAndKeepsItsNaNs) {
  const auto energy = [](const Tensor& f) {
    return log(sum(f[0] * linalg::cross(f[1], f[2]))) + sum(sqrt(matmul(f, f) + 1));
  };
  const auto f = [&](const Tensors& x) { return Tensors{vmap(jacfwd(grad(energy)))(x[0])}; };
  const Tensor points = eye(3, kFloat64) + Sampler("points").uniform({700, 3, 3}, kFloat64, -0.1, 0.1);
  EXPECT_EQ(count_of(explain(f, Tensors{points}).optimized.text, "Fused"), 1);
  EXPECT_TRUE(compiles_faithfully(f, {points}));
  EXPECT_TRUE(compiles_faithfully(f, {index_put(points, {650, 1}, tensor(0.0))}));
  // The slope at 0 is infinite, and the basis's zeros turn that into NaN.
  const auto roots = [](const Tensors& x) {
    return Tensors{vmap(jacfwd([](const Tensor& v) { return sqrt(v) * sum(v); }))(x[0])};
  };
  EXPECT_TRUE(compiles_faithfully(roots, {index_put(ones({100, 3}, kFloat64), {7, 1}, tensor(0.0))}));
}

TEST(Chunks, KeepActivationsSmall) {
  Sampler sampler("chunks");
  const Tensor w = sampler.uniform({48, 48}, kFloat64, -0.2, 0.2);
  const auto loss = [](const Tensor& weight, Tensor x) {
    for (int layer = 0; layer < 3; ++layer) x = softmax(linear(x, weight), -1) + tanh(x);
    return mean(square(x));
  };
  const auto f = vmap(grad(loss), {.in_dims = {kUnmapped, 0}});
  const Tensor x = sampler.uniform({101, 200, 48});
  const int threads = get_num_threads();
  set_num_threads(2);
  EXPECT_LT(4 * peak_bytes_of([&] { compile(f)(w, x); }), peak_bytes_of([&] { f(w, x); }));
  EXPECT_TRUE(matches(compile(f)(w, x), f(w, x)));
  set_num_threads(threads);
}

TEST(Checkpoint, HasTheDerivativesOfItsFunction) {
  const Tensor x = tensor({1.0, 2.0});
  EXPECT_TRUE(holds(vmap(grad(checkpoint(cube)))(x), {2}, {3, 12}));
  EXPECT_TRUE(holds(grad(checkpoint(vmap(cube)))(x), {2}, {3, 12}));
  EXPECT_TRUE(holds(grad(vmap(checkpoint(checkpoint(cube))))(x), {2}, {3, 12}));
  EXPECT_TRUE(holds(vmap(hessian(checkpoint(cube)))(x), {2}, {6, 12}));
  const auto masked = strong_zeros([](const Tensor& v) { return where(v > 0, sqrt(v), 0); });
  EXPECT_TRUE(holds(grad(checkpoint(masked))(tensor(-1.0)), {}, {0}));
}

TEST(Checkpoint, CallsOnceAndKeepsNoClosure) {
  int calls = 0;
  const auto [y, pullback] = vjp(
      [&](const Tensor& w) {
        const Tensor local = 2 * w;
        return checkpoint([&] { return ++calls, cube(local); })();
      },
      tensor(1.0));
  EXPECT_TRUE(holds(std::get<0>(pullback(tensor(1.0))), {}, {24}));
  EXPECT_EQ(calls, 1);
  const auto leaking = [](const Tensor& x) {
    Tensor stored;
    checkpoint([&] { return stored = sin(x), x; })();
    return stored;
  };
  EXPECT_ERROR(grad(leaking)(tensor(1.0)), "escaped from a call of checkpoint");
}

TEST(Checkpoint, ReplaysItsRandomNumbers) {
  const auto f = checkpoint([](const Tensor& x) { return sum(square(dropout(x, 0.5))); });
  const auto [values, gradients] = vmap(value_and_grad(f), {.randomness = kDifferent})(ones({4, 50}, kFloat64));
  EXPECT_TRUE(matches(sum(gradients, 1), 2 * values));
  EXPECT_FALSE(gradients[0] == gradients[1]);
}

TEST(Checkpoint, CutsThePeakOfAHundredLayersFourfold) {
  const Tensor weight = Sampler("layers").uniform({32, 32}, kFloat32, -0.3, 0.3);
  const auto ten_layers = [&](Tensor x) {
    for (int layer = 0; layer < 10; ++layer) x = tanh(linear(x, weight));
    return x;
  };
  const auto gradient_of = [](const auto& block) {
    return grad([block](Tensor x) {
      for (int i = 0; i < 10; ++i) x = block(x);
      return sum(x);
    });
  };
  const Tensor x = ones({200, 32});
  const size_t kept = peak_bytes_of([&] { gradient_of(ten_layers)(x); });
  const size_t recomputed = peak_bytes_of([&] { gradient_of(checkpoint(ten_layers))(x); });
  const size_t compiled = peak_bytes_of([&] { compile(gradient_of(checkpoint(ten_layers)))(x); });
  RecordProperty("peaks", testing::PrintToString(std::array{kept, recomputed, compiled}));
  EXPECT_LE(4 * recomputed, kept);
  EXPECT_LE(4 * compiled, kept);
  EXPECT_TRUE(matches(gradient_of(checkpoint(ten_layers))(x), gradient_of(ten_layers)(x)));
}

TEST(Compile, KeepsTheSignOfAZeroThatShows) {
  const auto angle = [](const Tensor& x) {
    const Tensor y = x * tensor({1.0F, 0, 1});
    return stack({atan2(y[1], y[0]), 1 / y[1], pow(y[1], -3)});
  };
  const Tensor negative = -1 - rand({2000});
  EXPECT_TRUE(compiles_faithfully([&](const Tensors& x) { return Tensors{vmap(angle)(x[0])}; }, {negative}));
  EXPECT_TRUE(holds(compile(vmap(angle))(negative)[0], {3}, {-std::numbers::pi, -INFINITY, -INFINITY}));
}

TEST(Compile, NeverReadsABufferThatWasRefilledInTheMeantime) {
  std::vector<float> memory(1);
  const Buffer buffer(memory.data(), {1});
  const auto total = [&](Tensor x) {
    for (const float value : {1.0F, 2.0F, 3.0F}) {
      memory[0] = value;
      buffer.mark_written();
      x = x + buffer.view();
    }
    return x;
  };
  EXPECT_TRUE(holds(total(zeros({1})), {1}, {6}));
  // Work on a tiny tensor is done at once, and on a large one put off.
  EXPECT_TRUE(holds(compile(total)(zeros({1})), {1}, {6}));
  EXPECT_ERROR(compile(total)(zeros({10'000})), "view of");
}

TEST(Compile, ALongChainHoldsOnlyAFewOfItsValues) {
  const auto walk = [](Tensor x) {
    for (int step = 0; step < 200; ++step) x = 0.99 * x + 0.1 * randn(x.shape());
    return x;
  };
  const Tensor start = zeros({250'000});
  EXPECT_LT(peak_bytes_of([&] { compile(walk)(start); }), 12'000'000);

  const auto accumulated = [](const Tensor& w, const Tensor& batches) {
    const auto loss = [](const Tensor& weight, const Tensor& x) { return sum(tanh(linear(x, weight))); };
    Tensor total = zeros_like(w);
    for (const Tensor& batch : unbind(batches))
      total += clipped_sum(vmap(grad(loss), {.in_dims = {kUnmapped, 0}})(w, batch), 1);
    return total;
  };
  const Tensor w = randn({500, 500}) / 20;
  const Tensor batches = randn({200, 8, 500});
  EXPECT_LT(peak_bytes_of([&] { compile(accumulated)(w, batches); }), 12'000'000);
}

}  // namespace
}  // namespace lamina::test
