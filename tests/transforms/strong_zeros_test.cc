// Under `strong_zeros`, a zero in one factor of the chain rule cancels an infinity or NaN in any other.
#include <cmath>

#include "support/checks.h"

namespace lamina::test {
namespace {

void expect_strong_jacobian(const std::function<Tensor(const Tensor&)>& f, const Tensor& x, const Numbers& expected) {
  EXPECT_TRUE(near(values_of(jacfwd(strong_zeros(f))(x)), expected, 1e-12));
  EXPECT_TRUE(near(values_of(jacrev(strong_zeros(f))(x)), expected, 1e-12));
  EXPECT_TRUE(near(values_of(compile(jacrev(strong_zeros(f)))(x)), expected, 1e-12));
}

TEST(StrongZeros, AFlatFunctionCancelsAnInfiniteSlopeOnEitherSide) {
  const Tensor zero = tensor(0.0);
  expect_strong_jacobian([](const Tensor& x) { return relu(log(x)); }, zero, {0});
  expect_strong_jacobian([](const Tensor& x) { return sqrt(relu(x - 1)); }, zero, {0});
  expect_strong_jacobian([](const Tensor& x) { return sigmoid(log(x) - 1e3); }, zero, {0});
  expect_strong_jacobian([](const Tensor& x) { return 0 * sqrt(x); }, zero, {0});
}

TEST(StrongZeros, CoverReductions) {
  const Tensor x = tensor({0.0, 4.0});
  expect_strong_jacobian([](const Tensor& v) { return amax(sqrt(v)); }, x, {0, 0.25});
  expect_strong_jacobian([](const Tensor& v) { return sqrt(amin(v)); }, x, {INFINITY, 0});
  expect_strong_jacobian([](const Tensor& v) { return logsumexp(log(v)); }, x, {0, 0.25});
  expect_strong_jacobian([](const Tensor& v) { return dot(sqrt(v), tensor({0.0, 2.0})); }, x, {0, 0.5});
  expect_strong_jacobian([](const Tensor& v) { return cumprod(flip(1 / v, 0), 0)[0]; }, x, {0, -1.0 / 16});
  expect_strong_jacobian([](const Tensor& v) { return prod(sqrt(0 * v)); }, x, {0, 0});
}

TEST(StrongZeros, CoverEachMatrixOfABatch) {
  const Tensor singular_and_regular = stack({zeros({2, 2}, kFloat64), 2 * eye(2, kFloat64)});
  expect_strong_jacobian([](const Tensor& a) { return linalg::slogdet(a).logabsdet[1]; }, singular_and_regular,
                         {0, 0, 0, 0, 0.5, 0, 0, 0.5});
  const Tensor spoilt_and_regular = stack({full({2, 2}, NAN, kFloat64), 2 * eye(2, kFloat64)});
  const auto second_solution = [&](const Tensor& b) {
    return linalg::solve_triangular(spoilt_and_regular, b, {.upper = true})[1];
  };
  expect_strong_jacobian(second_solution, ones({2, 1}, kFloat64), {0.5, 0, 0, 0.5});
}

}  // namespace
}  // namespace lamina::test
