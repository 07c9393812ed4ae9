// The spellings and options of the transforms, and trees.
#include <any>
#include <cmath>
#include <map>
#include <memory>
#include <unordered_map>

#include "support/checks.h"

namespace lamina::test {
namespace {

Tensor fn(const Tensor& x) { return sum(x * sin(x)); }
Tensor minus(const Tensor& a, const Tensor& b) { return a - b; }
Tensor product(const Tensor& a, const Tensor& b) { return sum(a * b); }
std::tuple<Tensor, Tensor> both(const Tensor& a, const Tensor& b) { return {a, b}; }

struct Layer {
  Tensor weight;
  std::optional<Tensor> bias;
  std::string name;
  LAMINA_FIELDS(weight, bias, name);
};

TEST(GradOfVmap, GivesEachExampleItsGradient) {
  auto f = grad(vmap(fn));
  const auto slope = [](double x) { return std::sin(x) + x * std::cos(x); };
  EXPECT_TRUE(holds(f(tensor({{1.0, 2}, {3, 4}})), {2, 2}, {slope(1), slope(2), slope(3), slope(4)}));
  EXPECT_TRUE(holds(grad(vmap(vmap(fn)))(tensor({{1.0}, {3}})), {2, 1}, {slope(1), slope(3)}));
}

TEST(GradOfVmap, GivesASharedArgumentTheTotalAndKeepsEachValue) {
  const auto f = value_and_grad(vmap(product, {.in_dims = {kUnmapped, 0}, .chunk_size = 2}));
  const auto [values, total] = f(tensor({1.0, 10}), tensor({{1.0, 2}, {3, 4}, {5, 6}}));
  EXPECT_TRUE(holds(values, {3}, {21, 43, 65}));
  EXPECT_TRUE(holds(total, {2}, {9, 12}));
}

TEST(Grad, RefusesWhatHasNoGradient) {
  EXPECT_ERROR(grad(sin)(ones({2})), "has shape [2]. Reduce it with sum, or use jacrev");
  EXPECT_ERROR(grad(vmap(sin))(ones({2, 3})), "a scalar for each example");
  EXPECT_ERROR(grad(argmax)(ones({2})), "must return a floating tensor");
  EXPECT_ERROR(grad(sum)(tensor({1, 2})), "grad: argument 0 is int64");
  const auto weight = [](const Layer& layer) { return layer.weight; };
  EXPECT_ERROR(grad(weight)(Layer{ones({}), tensor(1), ""}), "argument 0 (bias) is int64");
}

TEST(Grad, ChoosesArgumentsByNumber) {
  const auto f = [](const Tensor& a, const Tensor& b, const Tensor& /*unused*/) { return a * b; };
  EXPECT_TRUE(holds(grad<1>(f)(tensor(2), tensor(3.0), tensor(0)), {}, {2}));
  const auto [by_a, by_unused] = grad<0, 2>(f)(tensor(2.0), tensor(3.0), ones({2}));
  EXPECT_TRUE(holds(by_a, {}, {3}));
  EXPECT_TRUE(matches(by_unused, zeros({2})));
  const Tensor x = tensor(2.0);
  const auto [second, first] = grad<1, 0>(product)(x, x + 1);
  EXPECT_TRUE(holds(stack({first, second}), {2}, {3, 2}));
  EXPECT_TRUE(holds(grad(product)(x, x), {}, {2}));
}

TEST(Transforms, TakeEveryKindOfCallable) {
  const Tensor x = tensor({1.0, 2});
  EXPECT_TRUE(holds(vmap(sin)(x), {2}, {std::sin(1), std::sin(2)}));
  EXPECT_TRUE(holds(grad(sum)(x), {2}, {1, 1}));
  EXPECT_TRUE(holds(grad(&product)(x, x), {2}, {1, 2}));
  // NOLINTNEXTLINE(performance-unnecessary-value-param): taking a tensor by value is what is tested.
  EXPECT_TRUE(holds(vmap(grad([](auto y) { return y * y; }))(x), {2}, {2, 4}));
  EXPECT_TRUE(holds(vmap(std::function<Tensor(Tensor)>(square))(x), {2}, {1, 4}));
  EXPECT_TRUE(
      holds(grad([scale = std::make_unique<int>(3)](const Tensor& y) { return sum(y * *scale); })(x), {2}, {3, 3}));

  auto counter = [calls = 0](const Tensor& y) mutable { return y * ++calls; };
  const auto mapped = vmap(counter);
  mapped(x);
  EXPECT_TRUE(holds(mapped(x), {2}, {2, 4}));
  EXPECT_TRUE(holds(counter(x), {2}, {1, 2}));
}

TEST(Transforms, PassOtherArgumentsByReference) {
  const auto f = [](const Tensor& x, int& calls, std::unique_ptr<double> scale) { return x * *scale * ++calls; };
  int calls = 0;
  EXPECT_TRUE(holds(vmap(grad(f))(ones({2}), calls, std::make_unique<double>(3)), {2}, {3, 3}));
  EXPECT_EQ(calls, 1);
  const auto apply = [](const Tensor& x, const auto& function) { return function(x); };
  EXPECT_TRUE(matches(grad(apply)(ones({}), fn), grad(fn)(ones({}))));
}

TEST(Transforms, RefuseToMoveAnArgumentIntoTwoChunks) {
  const auto f = vmap([](const Tensor& x, std::unique_ptr<int> scale) { return x * *scale; }, {.chunk_size = 2});
  EXPECT_TRUE(holds(f(ones({2}), std::make_unique<int>(3)), {2}, {3, 3}));
  EXPECT_ERROR(f(ones({3}), std::make_unique<int>(3)), "chunk_size: a temporary argument that cannot be copied");
}

TEST(Transforms, TakeFunctionsThatReturnNothing) {
  int calls = 0;
  const auto f = [&](const Tensor& /*x*/) { ++calls; };
  vmap(compile(checkpoint(strong_zeros(f))))(ones({2}));
  eval_shape(f, ones({2}));
  grad([&](const Tensor& x) { return checkpoint(f)(x), x; })(ones({}));
  EXPECT_EQ(calls, 3);
}

TEST(Transforms, ReturnAuxiliaryResultsUndifferentiated) {
  const auto f = [](const Tensor& x) { return WithAux{x * x, std::pair(x + 1, 7)}; };
  const auto [gradients, aux] = vmap(grad(f))(tensor({1.0, 3}));
  EXPECT_TRUE(holds(gradients, {2}, {2, 6}));
  EXPECT_TRUE(holds(aux.first, {2}, {2, 4}));
  EXPECT_EQ(aux.second, 7);

  const Tensor x = tensor(3.0);
  const auto [result, gradient] = value_and_grad(f)(x);
  const auto [pushed, tangent] = jvp(f, std::make_tuple(x), std::make_tuple(x));
  const auto [pulled, pullback] = vjp(f, x);
  EXPECT_TRUE(holds(stack({result.value, result.aux.first, gradient}), {3}, {9, 4, 6}));
  EXPECT_TRUE(holds(stack({pushed.value, pushed.aux.first, tangent}), {3}, {9, 4, 18}));
  EXPECT_TRUE(holds(stack({pulled.value, pulled.aux.first, std::get<0>(pullback(x))}), {3}, {9, 4, 18}));
}

TEST(Vjp, GivesAPullbackThatCanBeCalledAgainAndMapped) {
  const auto [y, pullback] = vjp(outer, tensor({1.0, 2}), tensor({3.0}));
  EXPECT_TRUE(holds(y, {2, 1}, {3, 6}));
  for (const double scale : {1, 2}) {
    const auto [by_a, by_b] = pullback(tensor({{scale}, {10}}));
    EXPECT_TRUE(holds(by_a, {2}, {3 * scale, 30}));
    EXPECT_TRUE(holds(by_b, {1}, {scale + 20}));
  }
  EXPECT_TRUE(holds(std::get<0>(vmap(pullback)(unsqueeze(eye(2), -1))), {2, 2}, {3, 0, 0, 3}));
  const auto& pull = pullback;
  EXPECT_ERROR(pull(ones({2})), "vjp: the cotangent has shape [2]");
}

TEST(Jvp, PushesATangentForEachArgument) {
  const auto [y, dy] =
      jvp(product, std::make_tuple(tensor(2.0), tensor(3.0)), std::make_tuple(tensor(1.0), tensor(10.0)));
  EXPECT_TRUE(holds(stack({y, dy}), {2}, {6, 23}));
  EXPECT_ERROR(jvp(sin, std::make_tuple(ones({2})), std::make_tuple(ones({3}))), "jvp: argument 0 has shape [2]");
}

TEST(Vmap, PlacesExamplesByInDimsAndOutDims) {
  const Tensor x = tensor({{1, 2, 3}, {4, 5, 6}});
  EXPECT_TRUE(holds(vmap(sum, {.in_dims = -1})(x), {3}, {5, 7, 9}));
  EXPECT_TRUE(holds(vmap(neg, {.out_dims = 1})(x), {3, 2}, {-1, -4, -2, -5, -3, -6}));
  const auto [moved, shared] = vmap(both, {.in_dims = {1, kUnmapped}, .out_dims = {-1, kUnmapped}})(x, x[0]);
  EXPECT_TRUE(matches(moved, x));
  EXPECT_TRUE(matches(shared, x[0]));
  const Tensor repeated = std::get<1>(vmap(both, {.in_dims = {0, kUnmapped}, .out_dims = 1})(x, x[0]));
  EXPECT_TRUE(holds(repeated, {3, 2}, {1, 1, 2, 2, 3, 3}));
}

TEST(Vmap, TakesNestedDimsForTheFieldsOfATree) {
  const auto f = [](const Layer& layer, const Tensor& x) { return Layer{layer.weight * x, layer.bias, layer.name}; };
  const Layer layer{tensor({{1, 2}}), tensor(5), "first"};
  const Layer result = vmap(f, {.in_dims = {{1, kUnmapped, kUnmapped}, 0}, .out_dims = {{1, kUnmapped, kUnmapped}}})(
      layer, tensor({10, 100}));
  EXPECT_TRUE(holds(result.weight, {1, 2}, {10, 200}));
  EXPECT_TRUE(holds(result.bias.value(), {}, {5}));
  EXPECT_EQ(result.name, "first");
}

TEST(Vmap, CopiesOtherResultsThrough) {
  const auto [x, seven] = vmap([](const Tensor& y) { return std::make_tuple(y, 7); })(ones({2}));
  EXPECT_TRUE(matches(x, ones({2})));
  EXPECT_EQ(seven, 7);
}

TEST(Vmap, ExplainsDimsThatDoNotFit) {
  const auto call = [](const VmapOptions& options) { vmap(both, options)(ones({2}), ones({3, 2})); };
  EXPECT_ERROR(call({}), "vmap: argument 0 has 2 examples along dim 0, but argument 1 has 3. Use kUnmapped");
  EXPECT_ERROR(call({.in_dims = 1}), "cannot be mapped along dim 1");
  EXPECT_ERROR(call({.in_dims = int64_t{1} << 32}), "cannot be mapped along dim");
  EXPECT_ERROR(call({.in_dims = {0, 1, 0}}), "in_dims has 3 entries");
  EXPECT_ERROR(
      vmap([](const Tensor& v, const Numbers& /*each*/) { return v; }, {.in_dims = {0, 0}})(ones({2}), Numbers{1, 2}),
      "argument 1 holds no tensor");
  EXPECT_ERROR(call({.in_dims = kUnmapped}), "no tensor is mapped");
  EXPECT_ERROR(call({.in_dims = {0, 1}, .out_dims = 1}), "out_dims has 1");
  EXPECT_ERROR(call({.in_dims = {0, 1}, .out_dims = kUnmapped}), "cannot be kUnmapped");
  EXPECT_ERROR(call({.chunk_size = 0}), "chunk_size must be at least 1");
}

TEST(Vmap, RunsOnceForEachChunk) {
  for (const auto& [chunk_size, chunks] : {std::pair<int64_t, int>(1, 5), {2, 3}, {5, 1}, {INT64_MAX, 1}}) {
    int calls = 0;
    const auto f = [&](const Tensor& x, std::string text) {
      ++calls;
      return x * std::string(std::move(text)).size();
    };
    const Tensor y =
        vmap(f, {.in_dims = 1, .out_dims = -1, .chunk_size = chunk_size})(tensor({{1, 2, 3, 4, 5}}), std::string("ab"));
    EXPECT_TRUE(holds(y, {1, 5}, {2, 4, 6, 8, 10}));
    EXPECT_EQ(calls, chunks);
  }
}

TEST(Vmap, FollowsItsRandomnessOptionWhateverTheChunks) {
  const auto draw = [](const VmapOptions& options) {
    manual_seed(1);
    const Tensor inside = vmap([](const Tensor& /*x*/) { return stack({rand({}), rand({})}); }, options)(zeros({3}));
    return values_of(cat({flatten(inside), rand({1})}));
  };
  EXPECT_ERROR(draw({}), "rand: random numbers inside vmap need a choice");
  const Numbers same = draw({.randomness = kSame});
  EXPECT_EQ(same, (Numbers{same[0], same[1], same[0], same[1], same[0], same[1], same[6]}));
  EXPECT_NE(same[0], same[1]);
  Numbers different = draw({.randomness = kDifferent});
  EXPECT_EQ(draw({.randomness = kSame, .chunk_size = 2}), same);
  EXPECT_EQ(draw({.randomness = kDifferent, .chunk_size = 2}), different);
  std::ranges::sort(different);
  EXPECT_EQ(std::ranges::adjacent_find(different), different.end());
}

TEST(Trees, NestFreelyAndKeepTheirOtherFields) {
  using Tree = std::tuple<std::vector<Layer>, std::map<std::string, Tensor>, std::pair<std::array<Tensor, 1>, int>,
                          std::unordered_map<int, Tensor>>;
  const Tree tree{{{tensor(1.0), tensor(2.0), "a"}, {tensor(3.0), std::nullopt, "b"}},
                  {{"y", tensor(5.0)}, {"x", tensor(4.0)}},
                  {{tensor(6.0)}, 42},
                  {{1, tensor(7.0)}, {2, tensor(8.0)}}};
  EXPECT_TRUE(holds(stack(tree_leaves(tree)), {8}, {1, 2, 3, 4, 5, 6, 7, 8}));
  const Tree gradient = grad([](const Tree& t) { return sum(square(stack(tree_leaves(t)))); })(tree);
  EXPECT_TRUE(holds(stack(tree_leaves(gradient)), {8}, {2, 4, 6, 8, 10, 12, 14, 16}));
  EXPECT_EQ(std::get<0>(gradient)[1].name, "b");
  EXPECT_FALSE(std::get<0>(gradient)[1].bias.has_value());
  EXPECT_EQ(std::get<2>(gradient).second, 42);

  EXPECT_TRUE(holds(stack(tree_leaves(tree_map(minus, gradient, tree))), {8}, {1, 2, 3, 4, 5, 6, 7, 8}));
  Tree other = tree;
  std::get<0>(other)[0].bias.reset();
  EXPECT_ERROR(tree_map(minus, tree, other), "must have the same structure");
}

TEST(Trees, AreRebuiltFromTheirLeaves) {
  const Layer layer = tree_unflatten(Layer{Tensor(), Tensor(), "kept"}, {tensor(1.0), tensor({2, 3})});
  EXPECT_TRUE(holds(layer.weight, {}, {1}));
  EXPECT_TRUE(holds(layer.bias.value(), {2}, {2, 3}));
  EXPECT_EQ(layer.name, "kept");
  EXPECT_ERROR(tree_unflatten(layer, {layer.weight}), "tree_unflatten: the tree holds 2 tensors, but got 1");
}

TEST(Trees, CanBeEmpty) {
  const auto f = [](const Tensors& none, const std::optional<Tensor>& absent, const Tensor& x) {
    return x * (2 + none.size() + absent.has_value());
  };
  const auto [none, absent, slope] = vmap(grad<0, 1, 2>(f))(Tensors(), std::optional<Tensor>(), ones({2}));
  EXPECT_TRUE(none.empty() && !absent);
  EXPECT_TRUE(holds(slope, {2}, {2, 2}));
  EXPECT_TRUE(jacrev(f)(none, absent, ones({2})).empty());
  EXPECT_TRUE(jacfwd(f)(none, absent, ones({2})).empty());
}

class Scaling {
 public:
  explicit Scaling(Tensor factor) : factor_(std::move(factor)) {}
  Tensor apply(const Tensor& x) const { return factor_ * x; }

 private:
  Tensor factor_;
  LAMINA_FIELDS(factor_);
};

TEST(Trees, CanBeClassesWithPrivateFields) {
  const Scaling gradients = vmap(grad(std::mem_fn(&Scaling::apply)))(Scaling(ones({2})), tensor({3.0F, 4.0F}));
  EXPECT_TRUE(holds(to_state_dict(gradients).at("factor_"), {2}, {3, 4}));
}

struct Mlp {
  Tensor w1, b1, w2, b2;
  LAMINA_FIELDS(w1, b1, w2, b2);
};

Tensor loss(const Mlp& p, const Tensor& x, const Tensor& label) {
  return cross_entropy(linear(relu(linear(x, p.w1, p.b1)), p.w2, p.b2), label);
}

class PerSampleGradients : public testing::Test {
 protected:
  static constexpr int64_t kBatch = 32;

  Mlp mapped() const { return vmap(grad(loss), {.in_dims = {kUnmapped, 0, 0}})(params_, images_, labels_); }

  const Tensor keys_ = split_key(random_key(1), 6);
  const Mlp params_{randn(keys_[0], {64, 100}) / 10, randn(keys_[1], {64}), randn(keys_[2], {10, 64}) / 8,
                    randn(keys_[3], {10})};
  const Tensor images_ = randn(keys_[4], {kBatch, 100});
  const Tensor labels_ = (rand(keys_[5], {kBatch}) * 10).to(kInt64);
};

TEST_F(PerSampleGradients, MatchALoop) {
  const std::vector<Tensor> batched = tree_leaves(mapped());
  for (int64_t i = 0; i < kBatch; ++i) {
    const std::vector<Tensor> own = tree_leaves(grad(loss)(params_, images_[i], labels_[i]));
    for (size_t leaf = 0; leaf < own.size(); ++leaf) ASSERT_TRUE(matches(batched[leaf][i], own[leaf]));
  }
}

TEST_F(PerSampleGradients, TakeLittleMoreMemoryThanTheirResult) {
  int64_t bytes = 0;
  for (const Tensor& leaf : tree_leaves(mapped())) bytes += 4 * leaf.numel();
  EXPECT_LE(peak_bytes_of([&] { mapped(); }), bytes * 11 / 10);
}

// Misuses that overload resolution refuses. Those that reach a static_assert are in compile_errors/.
template <class T>
concept AssignsToAnElement = requires(T x) { x[0] = x; };
template <class T>
concept AddsToAnElement = requires(T x) { x[0] += 1; };
template <class A, class B>
concept Equatable = requires(A a, B b) { a == b; };

static_assert(AssignsToAnElement<std::vector<std::any>> && !AssignsToAnElement<Tensor>);
static_assert(AddsToAnElement<std::vector<Tensor>> && !AddsToAnElement<Tensor>);
static_assert(Equatable<Tensor, Tensor> && !Equatable<Tensor, double> && !Equatable<int, Tensor>);
static_assert(!std::is_constructible_v<bool, Tensor> && !std::is_constructible_v<Tensor, bool>);
static_assert(std::is_convertible_v<decltype(kSum), Reduction> && !std::is_convertible_v<decltype(kSame), Reduction>);
static_assert(!std::is_convertible_v<decltype(kSum), Randomness>);
static_assert(!std::is_convertible_v<decltype(kSame), CrossEntropyOptions>);

}  // namespace
}  // namespace lamina::test
