#include <cmath>
#include <map>

#include "support/checks.h"

namespace lamina::test {
namespace {

struct Pair {
  Tensor a, b;
  LAMINA_FIELDS(a, b);
};

Tensor from_polar(const Tensor& x) { return stack({x[0] * cos(x[1]), x[0] * sin(x[1]), x[0] * x[0]}); }
const Numbers kPolarJacobian = {std::cos(0.5), -2 * std::sin(0.5), std::sin(0.5), 2 * std::cos(0.5), 4, 0};

template <class F>
void expect_hessian_in_all_modes(F f, const Tensor& x, const Shape& shape, const Numbers& expected) {
  EXPECT_TRUE(holds(jacrev(jacrev(f))(x), shape, expected));
  EXPECT_TRUE(holds(jacrev(jacfwd(f))(x), shape, expected));
  EXPECT_TRUE(holds(jacfwd(jacrev(f))(x), shape, expected));
  EXPECT_TRUE(holds(jacfwd(jacfwd(f))(x), shape, expected));
}

TEST(Jacobian, MatchesTheClosedFormInBothModesAndAnyChunking) {
  const Tensor x = tensor({2.0, 0.5});
  for (const std::optional<int64_t> chunk_size : {std::optional<int64_t>(), {1}, {2}}) {
    EXPECT_TRUE(holds(jacrev(from_polar, {.chunk_size = chunk_size})(x), {3, 2}, kPolarJacobian));
    EXPECT_TRUE(holds(jacfwd(from_polar, {.chunk_size = chunk_size})(x), {3, 2}, kPolarJacobian));
  }
  EXPECT_ERROR(jacrev(from_polar, {.chunk_size = 0})(x), "jacrev: chunk_size");
}

TEST(Jacobian, HasTheResultsShapeThenTheArgumentsAndTheArgumentsDType) {
  const auto f = [](const Tensor& x) { return sum(x, 0).to(kFloat64); };
  const Tensor x = ones({2, 1, 3});
  EXPECT_EQ(jacrev(f)(x).shape(), Shape({1, 3, 2, 1, 3}));
  EXPECT_EQ(jacrev(f)(x).dtype(), kFloat32);
  EXPECT_TRUE(matches(jacfwd(f)(x), jacrev(f)(x)));
  EXPECT_EQ(jacrev(sin)(ones({0, 2})).shape(), Shape({0, 2, 0, 2}));
  EXPECT_EQ(jacfwd(sin)(ones({0, 2})).shape(), Shape({0, 2, 0, 2}));
  EXPECT_ERROR(jacfwd(argmax)(x), "jacfwd: the result is int64");
}

TEST(Jacobian, TakesTheTypeOfWhicheverSideIsATree) {
  const Tensor a = tensor({2.0, 3});
  const Tensor b = tensor(5.0);
  const Pair by_struct = jacfwd([](const Pair& p) { return p.a * p.b; })(Pair{a, b});
  EXPECT_TRUE(holds(by_struct.a, {2, 2}, {5, 0, 0, 5}));
  EXPECT_TRUE(holds(by_struct.b, {2}, {2, 3}));
  const Pair of_struct = jacrev([](const Tensor& x) { return Pair{sum(x * x), x}; })(a);
  EXPECT_TRUE(holds(of_struct.a, {2}, {4, 6}));
  EXPECT_TRUE(holds(of_struct.b, {2, 2}, {1, 0, 0, 1}));
}

TEST(Jacobian, NestsTuplesAndVectorsWithTheResultOutermost) {
  const auto f = [](const Tensor& a, double scale, const Tensor& b) { return std::vector{a * b * scale, sum(a)}; };
  const auto check = [](const std::vector<std::tuple<Tensor, Tensor>>& blocks) {
    EXPECT_TRUE(holds(std::get<0>(blocks[0]), {2, 2}, {10, 0, 0, 10}));
    EXPECT_TRUE(holds(std::get<1>(blocks[0]), {2}, {4, 6}));
    EXPECT_TRUE(holds(std::get<0>(blocks[1]), {2}, {1, 1}));
    EXPECT_TRUE(holds(std::get<1>(blocks[1]), {}, {0}));
  };
  check(jacrev<0, 2>(f)(tensor({2.0, 3}), 2.0, tensor(5.0)));
  check(jacfwd<0, 2>(f, {.chunk_size = 2})(tensor({2.0, 3}), 2.0, tensor(5.0)));
}

TEST(Jacobian, FollowsTheOrderOfTheArgumentNumbers) {
  const auto f = [](const Tensor& a, const Tensor& b) { return a * b * b; };
  const auto [reverse_b, reverse_a] = jacrev<1, 0>(f)(tensor(2.0), tensor(3.0));
  const auto [forward_b, forward_a] = jacfwd<1, 0>(f)(tensor(2.0), tensor(3.0));
  EXPECT_TRUE(holds(stack({reverse_b, reverse_a, forward_b, forward_a}), {4}, {12, 9, 12, 9}));
}

TEST(Jacobian, ReturnsAuxOnceAndUnwrapped) {
  const auto f = [](const Tensor& x) { return WithAux{sum(x * x * x), std::pair(x + 1, 7)}; };
  const auto [curvature, aux] = hessian(f, {.chunk_size = 1})(tensor({1.0, 2}));
  EXPECT_TRUE(holds(curvature, {2, 2}, {6, 0, 0, 12}));
  EXPECT_TRUE(holds(aux.first, {2}, {2, 3}));
  EXPECT_EQ(aux.second, 7);
  EXPECT_TRUE(holds(vmap(jacfwd(f))(tensor({{1.0}, {2}})).aux.first, {2, 1}, {2, 3}));
}

TEST(Hessian, NeverSumsOverAMap) {
  EXPECT_TRUE(holds(hessian(vmap(square))(tensor({1.0, 2})), {2, 2, 2}, {2, 0, 0, 0, 0, 0, 0, 2}));
}

TEST(Hessian, OfProductsIsRightAtZeros) {
  expect_hessian_in_all_modes([](const Tensor& x) { return prod(x); }, tensor({0.0, 0, 3}), {3, 3},
                              {0, 3, 0, 3, 0, 0, 0, 0, 0});
  expect_hessian_in_all_modes([](const Tensor& x) { return sum(cumprod(x, 0)); }, tensor({2.0, 0, 3}), {3, 3},
                              {0, 4, 0, 4, 0, 2, 0, 2, 0});
}

TEST(Hessian, OfPowersIsRightAtZeros) {
  expect_hessian_in_all_modes([](const Tensor& x) { return pow(x, 0) + pow(x, 1) + pow(x, 2); }, tensor(0.0), {}, {2});
  const double log2 = std::log(2.0);
  expect_hessian_in_all_modes([](const Tensor& x) { return pow(x[0], x[1]); }, tensor({2.0, 0}), {2, 2},
                              {0, 0.5, 0.5, log2 * log2});
}

TEST(Hessian, SeesOneRandomMaskInAllColumns) {
  const auto dropped = [](const Tensor& x) {
    const Tensor mask = bernoulli(full({32}, 0.5, kFloat64));
    return WithAux{square(sum(mask * x)) / 2, mask};
  };
  const auto [curvature, mask] = hessian(dropped, {.chunk_size = 5})(ones({32}, kFloat64));
  EXPECT_TRUE(matches(curvature, outer(mask, mask)));
}

TEST(Hvp, IsTheHessianTimesTheVector) {
  const auto f = [](const Pair& p, const Tensor& scale) { return scale * p.a * p.a * p.b; };
  EXPECT_ERROR(hvp(sin, ones({2}), ones({2})), "hvp: ");
  const Pair product = hvp(f, Pair{tensor(2.0), tensor(3.0)}, Pair{tensor(1.0), tensor(10.0)}, tensor(2.0));
  EXPECT_TRUE(holds(stack({product.a, product.b}), {2}, {92, 8}));
}

TEST(Ravel, RoundTripsShapesAndDTypesAndCanBeDifferentiated) {
  const std::map<std::string, Tensor> tree = {{"a", tensor({{1.0F, 2}})}, {"b", tensor(3.0)}};
  const auto raveled = ravel(tree);
  EXPECT_TRUE(holds(raveled.first, {3}, {1, 2, 3}));
  EXPECT_TRUE(matches(raveled.second(raveled.first).at("a"), tree.at("a")));
  const auto f = [&](const Tensor& v) { return sum(raveled.second(v).at("a")) * raveled.second(v).at("b"); };
  EXPECT_TRUE(holds(hessian(f)(raveled.first), {3, 3}, {0, 0, 1, 0, 0, 1, 1, 1, 0}));
  EXPECT_ERROR(raveled.second(ones({2})), "unravel: needs a vector of 3");
}

TEST(Gradcheck, AcceptsRightDerivativesAndLocatesWrongOnes) {
  const Tensor x = tensor({2.0, 0.5});
  EXPECT_TRUE(gradcheck(from_polar, x));
  const auto pick = [](const Pair& p, const Tensor& i, double scale) {
    return std::pair(scale * p.a[i] * p.b, argmax(p.a));
  };
  EXPECT_TRUE(gradgradcheck(pick, std::make_tuple(Pair{x, x}, tensor(1), 2.0)));

  const auto wrong_slope = [](const Tensor& v) { return v[0] * detach(v[1]); };
  EXPECT_FALSE(gradcheck(wrong_slope, x, {.raise_exception = false}));
  EXPECT_ERROR(gradcheck(wrong_slope, x), "of the result by element 1 of the inputs");
  const auto wrong_curvature = [](const Tensor& v) { return detach(v) * (2 * v - detach(v)); };
  EXPECT_TRUE(gradcheck(wrong_curvature, x));
  EXPECT_ERROR(gradgradcheck(wrong_curvature, x), "gradgradcheck: reverse mode gives 0");
  EXPECT_ERROR(gradcheck(sin, ones({2})), "needs float64");
  EXPECT_ERROR(gradcheck(argmax, x), "gradcheck: the function returned no floating tensor");
}

}  // namespace
}  // namespace lamina::test
