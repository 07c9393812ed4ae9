// The values of linear algebra, on both sides of the sizes at which LAPACK takes over.
#include <cmath>
#include <limits>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using namespace linalg;

constexpr double kInf = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

Tensor mt(const Tensor& a) { return transpose(a, -2, -1); }
Tensor gram(const Tensor& a) { return matmul(mt(a), a); }

class Linalg : public testing::TestWithParam<std::tuple<int, DType>> {
 protected:
  Tensor draw(const Shape& shape) { return sampler_.scatter(sampler_.uniform(shape, dtype_, -1, 1)); }
  Tensor identity(int64_t size) const { return eye(size, dtype_); }
  Tensor regular() { return flip(draw({2, n_, n_}) / std::sqrt(n_ + 1) + 2 * identity(n_), -1); }

  /// Square, tall and wide matrices, each of full rank, of rank 1 and zero.
  std::vector<Tensor> rectangles() {
    std::vector<Tensor> all;
    for (const auto& [rows, columns] : {std::pair(n_, n_), {n_ + 3, n_}, {n_, n_ + 3}, {n_ + 30, n_}}) {
      const Tensor a = draw({rows, columns});
      all.push_back(stack({a, draw({rows, 1}) * draw({1, columns}), zeros_like(a)}));
    }
    return all;
  }

  testing::AssertionResult agree(const Tensor& actual, const Tensor& expected) const {
    if (actual.dtype() != dtype_) return testing::AssertionFailure() << "the dtype is " << actual.dtype();
    return near(values_of(actual), values_of(expand(expected, actual.shape())), dtype_ == kFloat32 ? 5e-5 : 1e-12);
  }

  int64_t n_ = std::get<0>(GetParam());
  DType dtype_ = std::get<1>(GetParam());
  Sampler sampler_{"linalg"};
};

TEST_P(Linalg, SolutionsSatisfyTheirSystems) {
  const Tensor a = regular();
  const Tensor b = draw({3, 1, n_, 4});
  EXPECT_TRUE(agree(matmul(a, solve(a, b)), b));
  EXPECT_TRUE(agree(matmul(solve(a, mt(b), false), a), mt(b)));
  EXPECT_TRUE(agree(matmul(a, inv(a)), identity(n_)));
}

TEST_P(Linalg, TriangularSolutionsReadOnlyTheirTriangle) {
  const Tensor full = flip(regular(), -1);
  const Tensor b = draw({n_, n_});
  for (const Tensor& a : {full, mt(full), sampler_.scatter(full)}) {
    for (const bool upper : {false, true}) {
      EXPECT_TRUE(agree(matmul(upper ? triu(a) : tril(a), solve_triangular(a, b, {.upper = upper})), b));
      const Tensor x = solve_triangular(a, b, {.upper = upper, .left = false, .unitriangular = true});
      EXPECT_TRUE(agree(matmul(x, (upper ? triu(a, 1) : tril(a, -1)) + identity(n_)), b));
    }
  }
}

TEST_P(Linalg, CholeskyReconstructsItsInput) {
  const Tensor a = gram(regular());
  const Tensor b = draw({n_, 2});
  EXPECT_TRUE(agree(gram(mt(cholesky(tril(a)))), a));
  EXPECT_TRUE(agree(gram(triu(cholesky(triu(a), true))), a));
  EXPECT_TRUE(agree(matmul(a, cholesky_solve(b, cholesky(a))), b));
  if (n_ > 0) {
    EXPECT_ERROR(cholesky(-a), "linalg::cholesky: the matrix is not positive definite");
  }
}

TEST_P(Linalg, QrReconstructsItsInput) {
  for (const Tensor& a : rectangles()) {
    for (const auto& [q, r] : {qr(a), qr(a, kComplete)}) {
      EXPECT_TRUE(agree(matmul(q, triu(r)), a));
      EXPECT_TRUE(agree(gram(q), identity(q.size(-1))));
    }
  }
}

TEST_P(Linalg, EighReconstructsItsInput) {
  const Tensor square = rectangles()[0];
  const Tensor a = square + mt(square);
  const auto [values, vectors] = eigh(triu(a), kUpper);
  EXPECT_TRUE(agree(matmul(vectors * unsqueeze(values, -2), mt(vectors)), a));
  EXPECT_TRUE(agree(gram(vectors), identity(n_)));
  EXPECT_TRUE(agree(eigvalsh(tril(a)), sort(values).values));
}

TEST_P(Linalg, SvdReconstructsItsInput) {
  for (const Tensor& a : rectangles()) {
    for (const auto& [u, s, vh] : {svd(a), svd(a, false)}) {
      EXPECT_TRUE(agree(matmul(narrow(u, -1, 0, n_) * unsqueeze(s, -2), narrow(vh, -2, 0, n_)), a));
      EXPECT_TRUE(agree(gram(u), identity(u.size(-1))));
      EXPECT_TRUE(agree(gram(mt(vh)), identity(vh.size(-2))));
      EXPECT_TRUE(agree(svdvals(a), sort(abs(s), -1, true).values));
    }
  }
}

TEST_P(Linalg, LstsqIsTheShortestBestFit) {
  const Tensor left = qr(draw({n_ + 4, n_})).q;
  const Tensor right = qr(draw({n_ + 2, n_})).q;
  const Tensor b = draw({n_ + 4, 2});
  const auto [x, residuals, rank, singular_values] = lstsq(2 * matmul(left, mt(right)), b, 1e-4);
  EXPECT_TRUE(agree(x, matmul(right, matmul(mt(left), b)) / 2));
  EXPECT_TRUE(agree(residuals, sum(square(b - matmul(left, matmul(mt(left), b))), 0)));
  EXPECT_EQ(rank.item<int>(), n_);
}

TEST_P(Linalg, DeterminantsAreProductsOfEigenvalues) {
  const Tensor a = gram(regular()) / 4;
  const Tensor swapped = flip(a, -1);
  const double sign = n_ / 2 % 2 == 0 ? 1 : -1;
  EXPECT_TRUE(agree(det(swapped) / prod(eigvalsh(a), -1), tensor(sign)));
  EXPECT_TRUE(agree(slogdet(swapped).sign, tensor(sign)));
  EXPECT_TRUE(agree(slogdet(swapped).logabsdet, sum(log(eigvalsh(a)), -1)));
  EXPECT_TRUE(agree(grad(det)(swapped[0]) / det(swapped[0]), mt(inv(swapped[0]))));
}

TEST_P(Linalg, MatrixExpMatchesTheSpectralFormula) {
  const Tensor a = -gram(draw({n_, n_})) * reshape(tensor({0.0, 1e-3, 0.1, 3.0}, dtype_), {4, 1, 1});
  EXPECT_TRUE(agree(vmap(matrix_exp)(a), matrix_function(a, exp)));
}

TEST_P(Linalg, InputThatIsNotFiniteSpoilsOnlyItsOwnResult) {
  if (n_ == 0) return;
  for (const double bad : {kNan, kInf}) {
    const Tensor good = gram(regular())[0];
    const Tensor a = stack({good + bad, good});
    for (const Tensor& y : {svd(a).u, svdvals(a), eigh(a).eigenvectors, eigvalsh(a), qr(a).q, pinv(a), matrix_exp(a)}) {
      EXPECT_TRUE(all(isnan(y[0])).item<bool>());
      EXPECT_TRUE(all(isfinite(y[1])).item<bool>());
    }
    EXPECT_FALSE(isfinite(det(a)[0]).item<bool>());
    EXPECT_ERROR(cholesky(a), "NaN or infinity");
  }
}

TEST_P(Linalg, ExtremeScalesNeitherOverflowNorUnderflow) {
  const Tensor a = gram(regular());
  const double huge = dtype_ == kFloat32 ? 1e30 : 1e250;
  for (const double scale : {huge, 1 / huge}) {
    EXPECT_TRUE(agree(svdvals(a * scale) / scale, svdvals(a)));
    EXPECT_TRUE(agree(eigvalsh(a * scale) / scale, eigvalsh(a)));
    EXPECT_TRUE(agree(qr(a * scale).r / scale, qr(a).r));
    EXPECT_TRUE(agree(vector_norm(a * scale, 3) / scale, vector_norm(a, 3)));
  }
}

INSTANTIATE_TEST_SUITE_P(, Linalg,
                         testing::Combine(testing::Values(0, 1, 2, 3, 6, 7, 16, 17, 40),
                                          testing::Values(kFloat32, kFloat64)));

TEST(LinalgCases, ThreadsShareBatchesAndRightHandSides) {
  const int threads = get_num_threads();
  set_num_threads(3);
  Sampler sampler("threads");
  for (const int64_t n : {3, 20}) {
    const Tensor a = sampler.uniform({5, 100, n, n}) + 3 * n * eye(n, kFloat64);
    EXPECT_TRUE(matches(matmul(a, inv(a)), expand(eye(n, kFloat64), a.shape())));
    const Tensor b = sampler.uniform({20000 / n * 3, n});
    const Tensor x = vmap([&](const Tensor& side) { return solve(a[0][0], side); })(b);
    EXPECT_TRUE(matches(matmul(x, mt(a[0][0])), b));
    EXPECT_ERROR(inv(cat({a, zeros_like(a)})), "linalg::inv: the matrix is singular");
  }
  set_num_threads(threads);
}

TEST(LinalgCases, ABroadcastMatrixIsFactoredOnce) {
  // Neither the time nor the memory would suffice to treat each copy.
  const Tensor copies = expand(tensor({{2.0, 1}, {1, 3}}), {int64_t{1} << 40, 2, 2});
  EXPECT_TRUE(holds(inv(copies)[-1], {2, 2}, {0.6, -0.2, -0.2, 0.4}));
  EXPECT_TRUE(holds(det(copies)[12345], {}, {5}));
}

TEST(LinalgCases, DeterminantSurvivesPartialProductsOutOfRange) {
  EXPECT_TRUE(holds(det(diag(tensor({1e200, -1e200, 1e-200, 3e-200}))), {}, {-3}));
  EXPECT_TRUE(holds(slogdet(diag(tensor({1e200, 1e200}))).logabsdet, {}, {400 * std::log(10)}));
  EXPECT_TRUE(holds(slogdet(ones({2, 2})).sign, {}, {0}));
  EXPECT_TRUE(holds(slogdet(ones({2, 2})).logabsdet, {}, {-kInf}));
}

TEST(LinalgCases, MatrixExpOfRotationsAndOfMatricesFarFromNormal) {
  EXPECT_TRUE(holds(matrix_exp(tensor({{0.0, -50}, {50, 0}})), {2, 2},
                    {std::cos(50), -std::sin(50), std::sin(50), std::cos(50)}));
  EXPECT_TRUE(
      holds(matrix_exp(tensor({{1.0, 1e10}, {0, -1}})), {2, 2}, {std::exp(1), 1e10 * std::sinh(1), 0, std::exp(-1)}));
}

TEST(LinalgCases, DtypesPromote) {
  const Tensor a = tensor({{2, 1}, {1, 3}});
  EXPECT_TRUE(matches(det(a), tensor(5.0F)));
  EXPECT_TRUE(matches(solve(a, tensor({3.0, 4.0})), tensor({1.0, 1.0})));
  EXPECT_TRUE(matches(vector_norm(tensor({3, 4})), tensor(5.0F)));
}

TEST(LinalgCases, ErrorsNameTheCallAndTheCause) {
  const Tensor a = eye(2);
  EXPECT_ERROR(solve(ones({2, 2}), a), "linalg::solve: the matrix is singular");
  EXPECT_ERROR(solve(a, ones({3})), "linalg::solve: cannot solve a x = b");
  EXPECT_ERROR(cholesky_solve(ones({3, 1}), a), "cholesky_solve: cannot solve");
  EXPECT_ERROR(det(ones({2, 3})), "linalg::det: needs a square matrix");
  EXPECT_ERROR(lstsq(ones({2}), a), "linalg::lstsq: needs a matrix");
  EXPECT_ERROR(pinv(a, {.rtol = -1}), "linalg::pinv: tolerances");
  EXPECT_ERROR(matrix_norm(a, 3), "linalg::matrix_norm: ord must be");
  EXPECT_ERROR(matrix_norm(a, kFro, 0), "needs two dims");
  EXPECT_ERROR(matrix_function(a, [&](const Tensor& w) { return w * a[0]; }), "linalg::matrix_function: f must be");
}

TEST(Factorizations, FailAndSucceedAlikeAtEverySize) {
  for (const int64_t size : {3, 16, 17, 40}) {
    Tensor a = index_put(eye(size), {0, 0}, 1e-30);
    a = index_put(index_put(a, {0, 2}, 1e30), {2, 0}, 1e30);
    EXPECT_ERROR(linalg::cholesky(a), "positive definite") << size;
    EXPECT_TRUE(has_digits(linalg::solve(1e-39 * eye(size), full({size}, 1e-39)), Numbers(size, 1))) << size;
  }
}

}  // namespace
}  // namespace lamina::test
