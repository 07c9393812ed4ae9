// What `jit` promises of a call. The sweep and the random programs check its numbers.
#include <sstream>
#include <thread>

#include "support/checks.h"

namespace lamina::test {
namespace {

struct Layer {
  Tensor weight;
  Tensor bias;
  int repeats = 1;
  LAMINA_FIELDS(weight, bias, repeats);
};

Tensor through_layer(const Layer& layer, Tensor x) {
  for (int i = 0; i < layer.repeats; ++i) x = tanh(linear(x, layer.weight, layer.bias));
  return sum(x);
}

Layer some_layer() { return {tensor({{0.5, -1.0}, {0.25, 2.0}}), tensor({0.1, -0.2}), 2}; }

TEST(Jit, RunsItsFunctionOnceAndKeepsWhatThatCaptured) {
  int calls = 0;
  double scale = 2;
  Tensor shift = tensor({10.0, 20.0});
  const auto f = jit([&](const Tensor& x) { return ++calls, scale * square(x) + shift; }, zeros({2}, kFloat64));
  scale = 0;
  shift += 1;
  const Tensor x = tensor({1.0, 2.0});
  EXPECT_TRUE(holds(f(x), {2}, {12, 28}));
  EXPECT_TRUE(holds(jacfwd(f)(x), {2, 2}, {4, 0, 0, 8}));
  EXPECT_TRUE(holds(vmap(jacrev(f))(stack({x, -x})), {2, 2, 2}, {4, 0, 0, 8, -4, 0, 0, -8}));
  EXPECT_EQ(calls, 1);
}

TEST(Jit, CopiesACapturedViewOfABuffer) {
  Buffer memory({2}, kFloat64);
  copy_into(memory, 0);
  const auto f = jit([view = memory.view()](const Tensor& x) { return x + view; }, tensor(0.0));
  copy_into(memory, 5);
  EXPECT_TRUE(holds(f(tensor(1.0)), {2}, {1, 1}));
}

TEST(Jit, TakesAndGivesTrees) {
  const Layer layer = some_layer();
  const Tensor batch = tensor({{1.0, 2.0}, {-0.5, 0.3}, {0.0, 0.1}});
  const auto each = vmap(grad(through_layer), {.in_dims = {kUnmapped, 0}});
  const Layer actual =
      jit(each, tree_map([](const Tensor& x) { return zeros_like(x); }, layer), zeros_like(batch))(layer, batch);
  EXPECT_TRUE(same_outcome(tree_leaves(actual), tree_leaves(each(layer, batch))));
  EXPECT_EQ(actual.repeats, 2);
}

TEST(Jit, KeepsTheMeaningOfAGradientOfAMappedFunction) {
  const Tensor x = tensor({1.0, 2.0});
  EXPECT_TRUE(holds(grad(jit(vmap(square), x))(x), {2}, {2, 4}));
}

TEST(Jit, NamesTheArgumentThatDiffersFromItsExample) {
  const Layer layer = some_layer();
  const Tensor x = tensor({1.0, 2.0});
  const auto f = jit(through_layer, layer, x);
  EXPECT_ERROR(f(layer, tensor({1.0, 2.0, 3.0})), "jit: argument 1 is float64 of shape [3], but its example was");
  EXPECT_ERROR(f(layer, x.to(kFloat32)), "argument 1 is float32");
  EXPECT_ERROR(f({layer.weight, zeros({1}, kFloat64), 2}, x), "bias");
  EXPECT_ERROR(f({layer.weight, layer.bias, 3}, x),
               "argument 0 differs from its example in a value that is not a tensor");
  EXPECT_ERROR(f({layer.weight, Tensor(), 2}, x), "argument 0");

  const auto scaled =
      jit([](const Tensor& v, double by, const std::string& /*name*/) { return by * v; }, x, 2.0, std::string("a"));
  EXPECT_TRUE(holds(scaled(x, 2.0, "a"), {2}, {2, 4}));
  EXPECT_ERROR(scaled(x, 3.0, "a"), "argument 1 differs");
  EXPECT_ERROR(scaled(x, 2.0, "b"), "argument 2 differs");

  using Named = std::map<std::string, Tensor>;
  const auto by_name = jit([](const Named& all) { return all.begin()->second; }, Named{{"a", x}});
  EXPECT_ERROR(by_name({{"b", x}}), "argument 0");
  EXPECT_ERROR(by_name({{"a", x}, {"b", x}}), "argument 0");
}

TEST(Jit, RefusesToReadOrKeepWhatChangesFromCallToCall) {
  const Tensor x = tensor(1.0);
  EXPECT_ERROR(jit([](const Tensor& v) { return v * v.item<double>(); }, x), "cannot read a value that jit is tracing");
  const auto capturing = [](const Tensor& outer) {
    return jit([&](const Tensor& v) { return v * outer; }, outer)(outer);
  };
  EXPECT_ERROR(grad(capturing)(x), "jit: the function captures a tensor that belongs to a running call of grad");
  EXPECT_ERROR(vmap(capturing)(ones({2})), "a running call of vmap");
  EXPECT_ERROR(jit(capturing, x), "a running call of jit");
  EXPECT_ERROR(compile(capturing)(x), "a running call of compile");

  Tensor leaked;
  jit([&](const Tensor& v) { return leaked = sin(v); }, x);
  EXPECT_ERROR(leaked + 1, "jit");
}

TEST(Jit, ComparesANumberBeforeConvertingIt) {
  const Tensor x = ones({2});
  const auto scaled = jit([](const Tensor& y, double factor) { return y * factor; }, x, 2);
  EXPECT_TRUE(holds(scaled(x, 2.0), {2}, {2, 2}));
  EXPECT_ERROR(scaled(x, 2.5), "argument 1 differs from its example");
}

TEST(Jit, RefusesToFreezeWhatAKernelOrASeedWouldChange) {
  const auto count_negatives = custom_op("count", [](const Tensor& x) {
    return std::pair(x, std::ranges::count_if(x.to_vector<double>(), [](double number) { return number < 0; }));
  });
  const Tensor x = tensor({0.5, -1.0});
  const auto scaled = jit([&](const Tensor& y) { return y * count_negatives(y).second + count_negatives(y).first; }, x);
  EXPECT_ERROR(scaled(x), "not a tensor has changed");
  EXPECT_ERROR(jit([](const Tensor& y) { return manual_seed(3), y; }, x), "manual_seed: inside jit");
}

TEST(Jit, CanReadWhatComesFromConstants) {
  const Tensor sizes = tensor({1, 2});
  const auto f = jit([&](const Tensor& x) { return narrow(x, 0, 0, sum(sizes).item<int64_t>()); }, zeros({5}));
  EXPECT_TRUE(holds(f(arange(5)), {3}, {0, 1, 2}));
}

TEST(Jit, ChecksAndPrintsAtEachCall) {
  std::ostringstream out;
  const auto f = [&](const Tensor& x, const Tensor& index) {
    debug_print("x", x, out);
    check(sum(x) > 0, "too low");
    return x[index];
  };
  const Tensor good = tensor({{1.0, 2.0}, {3.0, 4.0}});
  const Tensor indices = tensor({0, 1});
  const auto inside = vmap(jit(f, good[0], indices[0]));
  const auto outside = jit(vmap(f), good, indices);
  EXPECT_EQ(out.str(), "");

  vmap(f)(good, indices);
  const std::string once = out.str();
  inside(good, indices);
  outside(good, indices);
  EXPECT_EQ(out.str(), once + once + once);

  for (const auto& g : std::vector<std::function<Tensor(Tensor, Tensor)>>{inside, outside}) {
    EXPECT_ERROR(g(good * tensor({{1}, {-1}}), indices), "check: too low (example 1 at level 1)");
    EXPECT_ERROR(g(good, tensor({0, 2})), "index 2 is out of range for a dim of size 2 (example 1 at level 1)");
  }
}

TEST(Jit, DrawsAfreshAtEachCall) {
  const auto noisy = [](const Tensor& x) { return x * randn({3}, kFloat64) + rand({3}, kFloat64); };
  const Tensor x = tensor(2.0);
  const auto f = jit(noisy, x);
  manual_seed(5);
  const Tensors expected = {noisy(x), noisy(x), jacrev(noisy)(x)};
  manual_seed(5);
  EXPECT_TRUE(same_outcome(Tensors{f(x), f(x), jacrev(f)(x)}, expected));

  EXPECT_ERROR(vmap(f)(ones({2}, kFloat64)), "randomness");
  const Tensor rows = vmap(f, {.randomness = kDifferent})(ones({2}, kFloat64));
  EXPECT_NE(values_of(rows[0]), values_of(rows[1]));
}

TEST(Jit, WorksOnShapesAlone) {
  const Tensor x = zeros({2, 3});
  const auto f = jit([](const Tensor& v) { return matmul(v, transpose(v, 0, 1)); }, meta_tensor({2, 3}));
  EXPECT_EQ(eval_shape(f, x).shape(), Shape({2, 2}));
  EXPECT_TRUE(holds(f(x + 1), {2, 2}, {3, 3, 3, 3}));
}

TEST(Jit, LetsAnomalyModeFindTheOperation) {
  const auto f = jit([](const Tensor& x) { return 2 * log(x) + 1; }, tensor(1.0));
  const AnomalyMode mode;
  EXPECT_ERROR(f(tensor(-1.0)), "log");
}

TEST(Jit, CanBeCalledAndTransformedOnManyThreadsAtOnce) {
  const auto f = [](const Tensor& x) {
    const auto step = [&](const Tensor& h, const Tensor& t) { return std::pair(cond(h > t, sin, cos, h * x), h); };
    return while_loop([](const Tensor& y) { return y < 3; }, [&](const Tensor& y) { return y + exp(x); },
                      scan(step, x, arange(4, kFloat64) / 4).first);
  };
  const Tensor batch = tensor({0.1, 0.7, -0.4});
  const auto jitted = jit(f, batch[0]);
  const auto uses = [&](const auto& g) { return Tensors{g(batch[0]), vmap(grad(g))(batch), hessian(g)(batch[1])}; };
  const Tensors expected = uses(f);
  std::vector<std::jthread> threads;
  threads.reserve(8);
  for (int i = 0; i < 8; ++i) threads.emplace_back([&] { EXPECT_TRUE(same_outcome(uses(jitted), expected)); });
}

}  // namespace
}  // namespace lamina::test
