#include <cmath>

#include "support/sampler.h"
#include "support/scaling.h"

namespace lamina::test {
namespace {

Tensor nth_derivative(const VectorFunction& f, const Tensor& x, int order) {
  Tensors series(order, zeros_like(x));
  series[0] = ones_like(x);
  return jet(f, x, series).second.back();
}

TEST(Jet, ReachesOrdersThatNestingCannot) {
  const Tensor x = tensor(0.3);
  const auto check = [&](const VectorFunction& f, double expected) {
    EXPECT_TRUE(has_digits(nth_derivative(f, x, 20), {expected}, 1e-8));
  };
  check([](const Tensor& y) { return sin(2 * y); }, std::ldexp(std::sin(0.6), 20));
  check([](const Tensor& y) { return log1p(y); }, -std::tgamma(20) / std::pow(1.3, 20));
  check([](const Tensor& y) { return 1 / (1 - y); }, std::tgamma(21) / std::pow(0.7, 21));
  check([](const Tensor& y) { return pow(y, -0.5); }, std::tgamma(20.5) / std::tgamma(0.5) * std::pow(0.3, -20.5));
  check([](const Tensor& y) { return linalg::inv(eye(2, kFloat64) * y)[0][0]; }, std::tgamma(21) / std::pow(0.3, 21));
  check([](const Tensor& y) { return linalg::matrix_exp(tensor({{0.0, 3}, {3, 0}}) * y)[0][0]; },
        std::pow(3, 20) * std::cosh(0.9));
  EXPECT_TRUE(holds(nth_derivative([](const Tensor& y) { return pow(y, 3); }, tensor(0.0), 3), {}, {6}));
  EXPECT_TRUE(holds(nth_derivative([](const Tensor& y) { return pow(y, 3); }, tensor(0.0), 5), {}, {0}));
  EXPECT_ERROR(nth_derivative([](const Tensor& y) { return y; }, x, 33), "the limit is 32");
}

TEST(Jet, KeepsHighOrdersWithinFloat32) {
  for (const double x : {-30.0, 0.0, 60.0})
    EXPECT_TRUE(
        has_digits(nth_derivative([](const Tensor& y) { return exp(y); }, full({}, x), 32), {std::exp(x)}, 1e-4));
}

TEST(Laplacian, OfContactAndPairPotentials) {
  const auto contact = [](const Tensor& x) { return sum(pow(relu(x), 1.5)); };
  EXPECT_TRUE(holds(laplacian(strong_zeros(contact))(tensor({-1.0, 4})), {}, {0.375}));
  const auto pairs = [](const Tensor& x) { return sum(cdist(x, x)); };
  EXPECT_TRUE(holds(laplacian(strong_zeros(pairs))(tensor({{0.0, 0}, {3, 4}})), {}, {0.8}));
  EXPECT_TRUE(
      holds(nth_derivative([](const Tensor& x) { return square(linalg::vector_norm(x)); }, zeros({2}), 1), {}, {0}));
}

TEST(Jet, ComposesWithTheOtherTransforms) {
  const VectorFunction f = [](const Tensor& x) { return tanh(x) * exp(x); };
  const auto third = [&](const Tensor& x) { return nth_derivative(f, x, 3); };
  const Tensor xs = tensor({-0.4, 0.2, 1.1});
  const Tensor expected = vmap(grad(grad(grad(f))))(xs);
  EXPECT_TRUE(matches(vmap(third)(xs), expected));
  EXPECT_TRUE(matches(nth_derivative(vmap(f), xs, 3), expected));
  EXPECT_TRUE(matches(jit(third, xs)(xs), expected));
  EXPECT_TRUE(matches(compile(third)(xs), expected));
  EXPECT_TRUE(matches(grad(third)(xs[1]), nth_derivative(f, xs[1], 4)));
  EXPECT_TRUE(matches(nth_derivative(grad(f), xs[1], 3), nth_derivative(f, xs[1], 4)));
  EXPECT_TRUE(matches(nth_derivative(third, xs[1], 2), nth_derivative(f, xs[1], 5)));
  EXPECT_ERROR(jet(f, xs, {ones({2}, kFloat64)}), "series[0]");
}

TEST(Laplacian, TakesTreesAndCanBeTrained) {
  Sampler sampler("laplacian");
  const Tensor w = sampler.uniform({4, 3}, kFloat64, -1, 1);
  const Tensor xs = sampler.uniform({5, 3}, kFloat64, -1, 1);
  const auto net = [](const Tensor& x, const Tensor& weight) { return prod(tanh(matmul(weight, x))); };
  const auto loss = [&](const auto& curvature) {
    return [=](const Tensor& weight) { return sum(square(vmap(curvature, {.in_dims = {0, kUnmapped}})(xs, weight))); };
  };
  const auto by_hessian = [&](const Tensor& x, const Tensor& weight) { return trace(hessian(net)(x, weight)); };
  EXPECT_TRUE(matches(jit(grad(loss(laplacian(net))), w)(w), grad(loss(by_hessian))(w)));
  const auto potential = [](const std::pair<Tensor, Tensor>& r) {
    return rsqrt(sum(square(r.first)) + square(r.second));
  };
  EXPECT_TRUE(holds(laplacian(potential)(std::pair(tensor({0.3, -0.4}), tensor(0.7))), {}, {0}));
  EXPECT_TRUE(holds(laplacian(laplacian([](const Tensor& x) { return square(sum(square(x))); }))(xs[0]), {}, {120}));
}

TEST(Linearize, RunsTheFunctionOnceAndIsTransformed) {
  int runs = 0;
  const auto f = [&](const Tensor& a, const Tensor& b) { return ++runs, std::pair(sin(a) * b, exp(b)); };
  const Tensor a = tensor({0.1, 0.2});
  const Tensor b = tensor(0.5);
  const auto push = linearize(f, a, b).second;
  EXPECT_TRUE(
      matches(vmap([&](const Tensor& da) { return push(da, tensor(0.0)).first; })(eye(2, kFloat64)), diag(cos(a) * b)));
  EXPECT_TRUE(matches(push(a, b).second, exp(b) * b));
  EXPECT_EQ(runs, 1);
  EXPECT_TRUE(
      matches(grad([&](const Tensor& at) { return sum(linearize(f, a, at).second(a, b).first); })(b), sum(cos(a) * a)));
  EXPECT_ERROR(push(b, b), "has shape []");
  const auto [gradient, product] = grad_and_hvp([](const Tensor& x) { return sum(exp(x)); }, a, 2 * a);
  EXPECT_TRUE(matches(gradient, exp(a)));
  EXPECT_TRUE(matches(product, 2 * a * exp(a)));
}

}  // namespace
}  // namespace lamina::test
