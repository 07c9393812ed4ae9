// Derivatives of linear algebra where textbook formulas divide by zero: singular matrices and repeated eigenvalues.
#include <cmath>
#include <functional>

#include "support/checks.h"
#include "support/sampler.h"

namespace lamina::test {
namespace {

using namespace linalg;

using MatrixFunction = std::function<Tensor(const Tensor&)>;

Tensor mt(const Tensor& a) { return transpose(a, -2, -1); }
Tensor identity(int64_t size) { return eye(size, kFloat64); }

/// The derivative of `order` at `x`, for each way to pick a mode at each order.
std::vector<Tensor> in_all_modes(const MatrixFunction& f, int order, const Tensor& x) {
  if (order == 0) return {f(x)};
  std::vector<Tensor> all = in_all_modes(jacrev(f), order - 1, x);
  for (const Tensor& more : in_all_modes(jacfwd(f), order - 1, x)) all.push_back(more);
  return all;
}

void expect_derivative(const MatrixFunction& f, int order, const Tensor& x, const Tensor& expected,
                       double tolerance = 1e-11) {
  for (const Tensor& actual : in_all_modes(f, order, x)) {
    EXPECT_TRUE(near(values_of(actual), values_of(expected), tolerance)) << "at order " << order;
  }
}

void expect_same_derivatives(const MatrixFunction& f, const MatrixFunction& reference, int orders, const Tensor& x,
                             double tolerance = 1e-11) {
  MatrixFunction derivative = reference;
  for (int order = 1; order <= orders; ++order) {
    derivative = jacfwd(derivative);
    expect_derivative(f, order, x, derivative(x), tolerance);
  }
}

void expect_derivative_or_nan(const MatrixFunction& f, int order, double expected, double tolerance = 1e-9,
                              DType dtype = kFloat64) {
  for (const Tensor& derivative : in_all_modes(f, order, zeros({}, dtype))) {
    const double actual = derivative.item<double>();
    EXPECT_TRUE(std::isnan(actual) || std::abs(actual - expected) < tolerance) << actual << " instead of " << expected;
  }
}

Tensor rotation(int64_t size) { return qr(Sampler("rotation").uniform({size, size})).q; }
Tensor with_eigenvalues(const Tensor& values) {
  const Tensor q = rotation(values.size(0));
  return matmul(q * values, mt(q));
}

Tensor by_eigh(const Tensor& a, const MatrixFunction& f) {
  const auto [values, vectors] = eigh(a);
  return matmul(vectors * f(values), mt(vectors));
}

const Tensor kSwap = tensor({{0.0, 1}, {1, 0}});

TEST(Determinant, HessianAtTheIdentity) {
  expect_derivative(det, 2, identity(2), tensor({{0.0, 0, 0, 1}, {0, 0, -1, 0}, {0, -1, 0, 0}, {1, 0, 0, 0}}));
}

TEST(Determinant, GradientAtASingularMatrix) {
  expect_derivative(det, 1, tensor({{1.0, 2}, {2, 4}}), tensor({{4.0, -2}, {-2, 1}}));
}

TEST(Determinant, HigherDerivativesAtEveryRankMatchTheTripleProduct) {
  const auto triple_product = [](const Tensor& a) { return dot(a[0], cross(a[1], a[2])); };
  Sampler sampler("ranks");
  for (const int rank : {0, 1, 2, 3}) {
    const Tensor a = matmul(round(2 * sampler.uniform({3, rank})), round(2 * sampler.uniform({rank, 3})));
    expect_same_derivatives(det, triple_product, 3, a);
  }
}

TEST(Determinant, SecondDerivativeOfItsLogarithm) {
  const auto shifted = [](const Tensor& t) { return tensor({{2.0, 1}, {1, 3}}) + t * identity(2); };
  expect_derivative([&](const Tensor& t) { return log(det(shifted(t))); }, 2, tensor(0.0), tensor(-0.6));
  expect_derivative([&](const Tensor& t) { return slogdet(shifted(t)).logabsdet; }, 2, tensor(0.0), tensor(-0.6));
}

TEST(RepeatedEigenvalues, DoNoHarmIfTheResultDoesNotUseThem) {
  const Tensor coupling = tensor({{0.0, 0, 1}, {0, 0, 0}, {1, 0, 0}});
  for (const Tensor& q : {identity(3), rotation(3)}) {
    const auto matrix = [&](const Tensor& t) {
      return matmul(matmul(q, diag(tensor({1.0, 1, 3})) + t * coupling), mt(q));
    };
    const auto product = [&](const Tensor& top) { return dot(top, select(q, 1, 0)) * dot(top, select(q, 1, 2)); };
    const auto by_eigenvector = [&](const Tensor& t) { return product(select(eigh(matrix(t)).eigenvectors, 1, 2)); };
    expect_derivative(by_eigenvector, 1, tensor(0.0), tensor(0.5));
    expect_derivative([&](const Tensor& t) { return product(svd(matrix(t)).vh[0]); }, 1, tensor(0.0), tensor(0.5));
    expect_derivative_or_nan([&](const Tensor& t) { return eigvalsh(matrix(t))[2]; }, 2, 1);
  }
}

TEST(RepeatedEigenvalues, GiveTheRightNumberOrNan) {
  for (const Tensor& unit : {identity(2), with_eigenvalues(ones({2}, kFloat64))}) {
    expect_derivative_or_nan([&](const Tensor& t) { return by_eigh(4 * unit + t * kSwap, sqrt)[0][1]; }, 1, 0.25);
    expect_derivative_or_nan([&](const Tensor& t) { return by_eigh(unit + t * kSwap, log)[0][1]; }, 1, 1);
    expect_derivative_or_nan([&](const Tensor& t) { return sum(square(eigvalsh(unit + t * kSwap) - 1)); }, 2, 4);
    expect_derivative_or_nan([&](const Tensor& t) { return sum(square(svdvals(unit + t * kSwap) - 1)); }, 2, 4);
  }
}

TEST(RepeatedEigenvalues, GiveTheRightNumberOrNanWhereAFunctionOfThemIsZero) {
  const Tensor direction = tensor({{0.0, 1, 0}, {1, 0, 0}, {0, 0, 0}});
  const Tensor weights = Sampler("weights").uniform({3, 3});
  const double expected = sum(weights * direction).item<double>();
  const auto uniaxial = [&](const Tensor& t) { return diag(tensor({1.0, 1, 3})) + t * direction; };
  expect_derivative_or_nan([&](const Tensor& t) { return sum(weights * by_eigh(uniaxial(t), log)); }, 1, expected);
  const auto by_svd = [&](const Tensor& t) {
    const auto [u, s, vh] = svd(uniaxial(t));
    return sum(weights * matmul(u * log(s), vh));
  };
  expect_derivative_or_nan(by_svd, 1, expected);
}

TEST(RepeatedEigenvalues, LeaveTheGradientsOfSymmetricFunctionsAndOfPinv) {
  expect_derivative([](const Tensor& a) { return sum(square(eigvalsh(a))); }, 1, identity(3), 2 * identity(3));
  expect_derivative([](const Tensor& a) { return matrix_norm(a, kNuc); }, 1, identity(3), identity(3));
  expect_same_derivatives([](const Tensor& a) { return pinv(a); }, inv, 2, identity(2));
}

TEST(RepeatedEigenvalues, AreFoundByWhichVectorsAreUsedAndNotByTheirCotangents) {
  const Tensor gradient = grad([](const Tensor& a) { return by_eigh(a, log)[0][1]; })(diag(tensor({1.0, 1, 3})));
  const auto actual = gradient[0][1].item<double>();
  EXPECT_TRUE(std::isnan(actual) || std::abs(actual - 0.5) < 1e-12) << actual;
}

TEST(NearbyEigenvalues, GiveAProjectorTheRightCurvatureOrNan) {
  Sampler sampler("ring");
  const Tensor ring = -roll(identity(6), 1, 0) - roll(identity(6), -1, 0);
  const Tensor weights = sampler.uniform({6, 6});
  const Tensor direction = sampler.uniform({6, 6}, kFloat64, -0.5, 0.5);
  for (int exponent = -15; exponent <= -1; ++exponent) {
    SCOPED_TRACE(exponent);
    const Tensor noise = std::pow(10, exponent) * sampler.uniform({6, 6}, kFloat64, -0.5, 0.5);
    const auto moved = [&](const Tensor& t) { return ring + noise + mt(noise) + t * (direction + mt(direction)); };
    const MatrixFunction by_vectors = [&](const Tensor& t) {
      const Tensor lowest = narrow(eigh(moved(t)).eigenvectors, 1, 0, 3);
      return sum(weights * matmul(lowest, mt(lowest)));
    };
    // Newton's iteration for the sign of a matrix needs no eigenvector.
    const MatrixFunction by_sign = [&](const Tensor& t) {
      Tensor sign = moved(t);
      for (int step = 0; step < 8; ++step) sign = (sign + inv(sign)) / 2;
      return sum(weights * (identity(6) - sign)) / 2;
    };
    expect_derivative_or_nan(by_vectors, 1, jacfwd(by_sign)(tensor(0.0)).item<double>(), 1e-6);
    const Tensor curvature = jacfwd(jacfwd(by_sign))(tensor(0.0));
    expect_derivative_or_nan(by_vectors, 2, curvature.item<double>(), 1e-6);
    if (exponent >= -2) expect_derivative(by_vectors, 2, tensor(0.0), curvature, 1e-6);
  }
}

TEST(NearbySingularValues, GiveARotationTheRightSlopeOrNan) {
  Sampler sampler("near rotation");
  const Tensor direction = sampler.uniform({3, 3}, kFloat32);
  for (int exponent = -8; exponent <= -1; ++exponent) {
    SCOPED_TRACE(exponent);
    const Tensor a = (rotation(3) + std::pow(10, exponent) * sampler.uniform({3, 3})).to(kFloat32);
    const MatrixFunction by_svd = [&](const Tensor& t) {
      const auto [u, s, vh] = svd(a + t * direction);
      return matmul(u, vh)[0][1];
    };
    const MatrixFunction by_iteration = [&](const Tensor& t) {
      Tensor q = a.to(kFloat64) + t * direction.to(kFloat64);
      for (int step = 0; step < 8; ++step) q = (q + mt(inv(q))) / 2;
      return q[0][1];
    };
    expect_derivative_or_nan(by_svd, 1, grad(by_iteration)(tensor(0.0)).item<double>(), 2e-3, kFloat32);
    const MatrixFunction by_polar = [&](const Tensor& t) { return polar(a + t.to(kFloat32) * direction).u[0][1]; };
    expect_same_derivatives(by_polar, by_iteration, 3, tensor(0.0), 1e-4);
  }
}

TEST(Polar, HasASlopeAtTheIdentity) {
  expect_derivative([](const Tensor& a) { return polar(a).u[0][1]; }, 1, identity(2), tensor({{0.0, 0.5}, {-0.5, 0}}));
}

TEST(Polar, FactorsAnyShape) {
  Sampler sampler("polar");
  for (const Shape& shape : {Shape{3, 3}, Shape{5, 2}, Shape{2, 5}, Shape{2, 20, 20}}) {
    const Tensor a = sampler.uniform(shape);
    const auto [u, p] = polar(a);
    EXPECT_TRUE(matches(matmul(u, p), a));
    EXPECT_TRUE(matches(p, mt(p)));
    EXPECT_TRUE(matches(svdvals(u), ones_like(svdvals(a))));
    EXPECT_GT(amin(eigvalsh(p)).item<double>(), -1e-12);
  }
}

TEST(Pinv, HasTheDerivativesOfWhatItsCutOffLeaves) {
  for (const Tensor& values : {tensor({3.0, 2, 1}), tensor({3.0, 3, 1})}) {
    const Tensor a = matmul(narrow(rotation(4), 1, 0, 3) * values, rotation(3));
    for (const Tensor& x : {a, mt(a)}) {
      const auto truncated = [](const Tensor& m) { return pinv(m, {.rtol = 0.5}); };
      EXPECT_TRUE(gradcheck(truncated, x));
      EXPECT_TRUE(gradgradcheck(truncated, x));
    }
  }
}

TEST(ZeroNorms, HaveASlopeOfZeroAndTheRightCurvatureOrNan) {
  const Tensor direction = tensor({0.6, -0.8});
  const std::vector<MatrixFunction> norms = {
      [&](const Tensor& t) { return vector_norm(t * direction); },
      [&](const Tensor& t) { return matrix_norm(diag(t * direction)); },
      [&](const Tensor& t) { return matrix_norm(t * kSwap, 1); },
      [&](const Tensor& t) { return vector_norm(t * tensor({1.0, 0}), 3); },
      [&](const Tensor& t) { return sum(cdist(t * direction[kNewAxis], zeros({1, 2}, kFloat64))); },
      [&](const Tensor& t) { return sum(per_example_norms(t * direction[kNewAxis])); }};
  for (const MatrixFunction& norm : norms) {
    expect_derivative(norm, 1, tensor(0.0), tensor(0.0));
    expect_derivative_or_nan([&](const Tensor& t) { return square(norm(t)); }, 2, 2);
    expect_derivative_or_nan([&](const Tensor& t) { return cos(norm(t)); }, 2, -1);
  }
}

TEST(ZeroNorms, DoNoHarmToAnEnergyThatReplacesThem) {
  const Tensor diagonal = eye(3, kBool);
  const auto energy = [&](const Tensor& r) { return sum(where(diagonal, 0, 1 / where(diagonal, 1, r))); };
  const auto by_pairs = [](const Tensor& x) {
    return 2 * (1 / vector_norm(x[0] - x[1]) + 1 / vector_norm(x[0] - x[2]) + 1 / vector_norm(x[1] - x[2]));
  };
  const Tensor points = Sampler("points").uniform({3, 2});
  expect_same_derivatives([&](const Tensor& x) { return energy(cdist(x, x)); }, by_pairs, 2, points, 1e-9);
  const auto springs = [](const Tensor& x) { return 6 * sum(square(x - mean(x, 0))); };
  expect_same_derivatives([](const Tensor& x) { return sum(squared_cdist(x, x)); }, springs, 2, points);
}

TEST(CompletedBases, HaveNoDerivative) {
  const Tensor a = Sampler("tall").uniform({4, 2});
  const MatrixFunction by_qr = [&](const Tensor& t) { return qr(a + t, kComplete).q[0][3]; };
  const MatrixFunction by_svd = [&](const Tensor& t) { return svd(a + t).u[0][3]; };
  for (const MatrixFunction& f : {by_qr, by_svd}) expect_derivative(f, 1, tensor(0.0), tensor(std::nan("")));
}

TEST(MatrixFunction, SquareRootAtAMultipleOfTheIdentity) {
  const auto root = [](const Tensor& t) { return matrix_function(4 * identity(2) + t * kSwap, sqrt)[0][1]; };
  expect_derivative(root, 1, tensor(0.0), tensor(0.25));
  expect_derivative(root, 3, tensor(0.0), tensor(3.0 / 256));
}

TEST(MatrixFunction, MatchesMatrixExpAtEveryGap) {
  const Tensor direction = Sampler("direction").uniform({3, 3}, kFloat64, -0.5, 0.5);
  for (const double gap : {0.0, 1e-14, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 1.0}) {
    for (const Tensor& values : {tensor({1.0, 1 + gap, 2.0}), tensor({0.0, gap, 3 * gap})}) {
      SCOPED_TRACE(to_string(values));
      const auto moved = [&](const Tensor& t) { return with_eigenvalues(values) + t * (direction + mt(direction)); };
      expect_same_derivatives([&](const Tensor& t) { return matrix_function(moved(t), exp); },
                              [&](const Tensor& t) { return matrix_exp(moved(t)); }, 3, tensor(0.0), 1e-6);
    }
  }
}

TEST(MatrixFunction, FollowsASteepFunctionThroughEveryGap) {
  for (int exponent = -17; exponent <= 0; ++exponent) {
    for (const double digit : {0.0, 1.0, 3.0}) {
      const double gap = std::min(digit * std::pow(10, exponent), 1.0);
      SCOPED_TRACE(gap);
      const auto moved = [&](const Tensor& t) {
        return diag(tensor({-0.2, -0.2 + gap})) + t * tensor({{1.0, 2}, {2, -1}});
      };
      const MatrixFunction occupation = [&](const Tensor& t) {
        return matrix_function(moved(t), [](const Tensor& e) { return sigmoid(-e / 0.02); })[0][1];
      };
      const MatrixFunction by_exponential = [&](const Tensor& t) {
        return inv(identity(2) + matrix_exp(moved(t) / 0.02))[0][1];
      };
      if (gap <= 0.3) expect_same_derivatives(occupation, by_exponential, 3, tensor(0.0), 1e-5);
      if (gap <= 1e-8) expect_derivative(occupation, 3, tensor(0.0), tensor(-56.73), 1e-3);
    }
  }
}

TEST(MatrixFunction, DoesNotMagnifyTheRoundingOfItsFunction) {
  const MatrixFunction f = [](const Tensor& t) {
    return matrix_function(diag(tensor({-15, -15 + 1e-10})) + t * kSwap,
                           [](const Tensor& e) { return log(1 + exp(e)); })[0][0];
  };
  for (const Tensor& curvature : in_all_modes(f, 2, tensor(0.0))) EXPECT_TRUE(has_digits(curvature, {std::exp(-15)}));
}

TEST(MatrixFunction, ASecondDerivativeTakesMemoryForAFewMatrices) {
  Sampler sampler("large");
  const Tensor a = sampler.uniform({256, 256}) / 16;
  const Tensor v = sampler.uniform({256, 256}) / 16;
  Tensor actual;
  EXPECT_LT(
      peak_bytes_of([&] { actual = hvp([&](const Tensor& x) { return sum(v * matrix_function(x, exp)); }, a, v); }),
      100'000'000);
  const Tensor expected = hvp([&](const Tensor& x) { return sum(v * matrix_exp((x + mt(x)) / 2)); }, a, v);
  EXPECT_TRUE(near(values_of(actual), values_of(expected), 1e-8));
}

TEST(MatrixFunction, DifferentiatesWhatItsFunctionCaptures) {
  const auto moved = [](const Tensor& p) { return diag(tensor({2.0, 2, 5})) + p[0] * ones({3, 3}, kFloat64); };
  const auto spectral = [&](const Tensor& p) {
    return matrix_function(moved(p), [&](const Tensor& w) { return p[1] * exp(p[2] * w); });
  };
  const auto reference = [&](const Tensor& p) { return p[1] * matrix_exp(p[2] * moved(p)); };
  for (const double factor : {0.0, 1.0}) expect_same_derivatives(spectral, reference, 2, tensor({0.0, factor, 0.5}));
}

TEST(MatrixFunction, SeesAKinkBetweenEigenvalues) {
  const auto projected = [](const Tensor& t) { return matrix_function(diag(tensor({-1e-6, 3e-6})) + t * kSwap, relu); };
  expect_derivative(projected, 1, tensor(0.0), 0.75 * kSwap);
}

TEST(MatrixFunction, KeepsItsValueWhereItHasNoDerivative) {
  const auto [value, gradient] =
      value_and_grad([](const Tensor& a) { return sum(matrix_function(a, sqrt)); })(diag(tensor({0.0, 4})));
  EXPECT_TRUE(holds(value, {}, {2}));
  EXPECT_TRUE(any(isnan(gradient)).item<bool>());
}

}  // namespace
}  // namespace lamina::test
