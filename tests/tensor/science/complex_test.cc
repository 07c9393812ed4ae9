#include <lamina/tensor/exchange/dlpack.h>
#include <lamina/tensor/exchange/eigen.h>

#include <complex>

#include "support/checks.h"
#include "support/scratch.h"

namespace lamina::test {
namespace {

using namespace std::complex_literals;
using Complex = std::complex<double>;

testing::AssertionResult same_parts(const Tensor& a, const Tensor& b) {
  return matches(view_as_real(a), view_as_real(b));
}

Tensor adjoint_of(const Tensor& a) { return conj(transpose(a, -2, -1)); }

TEST(Complex, IsWrittenReadAndPrinted) {
  const Tensor z = tensor({1.0 + 2i, -0.5i, 3});
  EXPECT_EQ(z.to_vector<Complex>(), (std::vector<Complex>{1.0 + 2i, -0.5i, 3}));
  EXPECT_EQ(sum(z).item<std::complex<float>>(), std::complex(4.0F, 1.5F));
  EXPECT_EQ(to_string(z), "tensor([ 1.+2.j , -0.-0.5j,  3.+0.j ], dtype=complex128)");
  EXPECT_ERROR(z.to_vector<double>(), "Read it as std::complex");
  EXPECT_ERROR(z.to(kFloat64), "would drop the imaginary part");
  EXPECT_ERROR(z < 1, "lt: does not take complex128");
  EXPECT_ERROR(full({}, 1i), "does not take complex128");
}

TEST(Complex, PromotesAsPyTorchDoes) {
  EXPECT_EQ((ones({2}) * 1i).dtype(), kComplex64);
  EXPECT_EQ((ones({2}, kFloat64) * 1i).dtype(), kComplex128);
  EXPECT_EQ((ones({2}, kInt64) * 1i).dtype(), kComplex64);
  EXPECT_EQ((ones({2}) + tensor(1i)).dtype(), kComplex64);
  EXPECT_EQ((ones({2}, kFloat64) + ones({2}, kComplex64)).dtype(), kComplex128);
  EXPECT_EQ((ones({}, kFloat64) + ones({2}, kComplex64)).dtype(), kComplex64);
}

TEST(Complex, HasSlopesOnTheRealAxisAndOnEachSideOfACut) {
  for (const auto f : std::vector<Tensor (*)(const Tensor&)>{sqrt, log, asin, acos, acosh, atanh}) {
    for (const double side : {0.0, -0.0}) {
      const Tensor z = complex(tensor({-3.0, -0.5, 0.5, 3.0}), tensor(side));
      const Tensor step = tensor(1e-6);
      const auto moved = [&](const Tensor& by) { return f(complex(real(z) + by, imag(z))); };
      const Tensor slope = jvp(f, std::make_tuple(z), std::make_tuple(ones_like(z))).second;
      EXPECT_TRUE(allclose(slope, (moved(step) - moved(-step)) / (2 * step), {.atol = 1e-8}));
    }
  }
}

TEST(Complex, TheSquareOfAbsIsNotTheSquareUnderTheCompiler) {
  const TreeFunction f = [](const Tensors& x) {
    return Tensors{square(abs(x[0])), view_as_real(x[0] * x[0]), view_as_real(pow(x[0], 2))};
  };
  EXPECT_TRUE(holds(f({tensor(3.0 + 4i)})[0], {}, {25}));
  EXPECT_TRUE(compiles_faithfully(f, {randn({5}, kComplex128)}));
  EXPECT_TRUE(jits_faithfully(f, {randn({5}, kComplex128)}));
}

TEST(Complex, LargeFactorisationsReconstructTheirInput) {
  manual_seed(0);
  const Tensor a = randn({2, 40, 40}, kComplex128);
  const Tensor h = matmul(a, adjoint_of(a)) + eye(40);
  const Tensor l = linalg::cholesky(h);
  EXPECT_TRUE(allclose(matmul(l, adjoint_of(l)), h));
  EXPECT_TRUE(allclose(matmul(a, linalg::inv(a)), eye(40), {.atol = 1e-10}));
  const auto [values, vectors] = linalg::eig(a);
  EXPECT_TRUE(allclose(matmul(a, vectors), vectors * unsqueeze(values, -2)));
  EXPECT_TRUE(allclose(prod(values, -1), linalg::det(a)));
  const Tensor wide = narrow(a, -2, 0, 25);
  const auto [u, s, vh] = linalg::svd(wide, false);
  EXPECT_TRUE(allclose(matmul(u * unsqueeze(s, -2), vh), wide));
  const auto [p, lower, upper] = linalg::lu(wide);
  EXPECT_TRUE(allclose(matmul(p, matmul(lower, upper)), wide));
  const Tensor root = linalg::matrix_function(h, sqrt);
  EXPECT_TRUE(allclose(matmul(root, root), h));
  EXPECT_TRUE(allclose(matmul(a, a), sum(unsqueeze(a, -1) * unsqueeze(a, -3), -2)));
}

TEST(Complex, EigenpairsOfARealMatrixHaveTwoDerivatives) {
  const Tensor a = tensor({{0.1, -1, 0.3}, {2, 0.2, 0.1}, {0.3, 0.4, 3}});
  EXPECT_TRUE(gradgradcheck(linalg::eig, std::make_tuple(a)));
  const auto largest = [](const Tensor& x) { return amax(real(linalg::eigvals(x))); };
  EXPECT_TRUE(all(isnan(grad(largest)(tensor({{1.0, 1}, {0, 1}})))).item<bool>());
}

TEST(Complex, JacobiansAgreeInBothModes) {
  const auto wave = [](const Tensor& x) { return exp(1i * x * flip(x, 0)); };
  const auto sizes = [](const Tensor& z) { return abs(z * flip(z, 0) + z); };
  const Tensor x = tensor({0.3, 0.7, 1.1});
  EXPECT_TRUE(same_parts(jacrev(wave)(x), jacfwd(wave)(x)));
  EXPECT_TRUE(same_parts(jacrev(sizes)(wave(x)), jacfwd(sizes)(wave(x))));
  EXPECT_ERROR(jacrev(wave)(wave(x)), "view_as_real");
  EXPECT_ERROR(grad(exp)(tensor(1i)), "Take its real or abs");
}

TEST(Complex, IsSolvedForAndTrained) {
  const auto root_of = [](const Tensor& c) {
    return newton([&](const Tensor& z) { return z * z - c; }, tensor(1.0 + 1i));
  };
  EXPECT_TRUE(same_parts(root_of(tensor(-3.0 + 4i)), tensor(1.0 + 2i)));
  EXPECT_TRUE(gradcheck(root_of, std::make_tuple(tensor(-3.0 + 4i))));
  const Tensor z = randn({3}, kComplex128);
  const Tensor gradient = randn({3}, kComplex128);
  EXPECT_TRUE(matches(view_as_real(adam_step(adam_init(z), gradient).params),
                      adam_step(adam_init(view_as_real(z)), view_as_real(gradient)).params));
  EXPECT_TRUE(same_parts(clipped_sum(tensor({3.0 + 4i, 0.1i}), 1.0), tensor(0.6 + 0.9i)));
}

TEST(Complex, CrossesFilesAndLibraries) {
  const Tensor z = transpose(randn({2, 3}, kComplex128), 0, 1);
  const std::string path = testing::TempDir() + "lamina-complex-" + std::to_string(getpid());
  save_npy(path, z);
  EXPECT_TRUE(load_npy(path) == z);
  save_safetensors(path, Named{{"z", z.to(kComplex64)}});
  EXPECT_TRUE(load_safetensors(path).at("z") == z.to(kComplex64));
  EXPECT_ERROR(save_safetensors(path, Named{{"z", z}}), "complex128, which the format lacks");
  std::remove(path.c_str());
  EXPECT_TRUE(from_dlpack(to_dlpack(z)) == z);
  const Eigen::MatrixXcd m = to_eigen<Eigen::MatrixXcd>(z);
  EXPECT_TRUE(same_parts(from_eigen(m * m.adjoint()), matmul(z, adjoint_of(z))));

  RealTimeFunction turn(jit([](const Tensor& x) { return x * exp(x); }, tensor(0i)));
  const Complex in = 0.5 + 1i;
  Complex out;
  ASSERT_TRUE(turn(in, out).ok());
  EXPECT_LT(std::abs(out - in * std::exp(in)), 1e-15);
}

TEST(ComplexProducts, OfEveryFormAgreeWithSumsOfParts) {
  manual_seed(0);
  const auto by_parts = [](const char* equation, const Tensor& a, const Tensor& b) {
    const auto product = [&](const Tensor& x, const Tensor& y) { return einsum(equation, {x, y}); };
    return stack(
        {product(real(a), real(b)) - product(imag(a), imag(b)), product(real(a), imag(b)) + product(imag(a), real(b))},
        -1);
  };
  for (const DType dtype : {kFloat32, kFloat64}) {
    const auto check = [&](const char* equation, const Shape& left, const Shape& right) {
      const Tensor a = complex(randn(left, dtype), randn(left, dtype));
      const Tensor b = complex(randn(right, dtype), randn(right, dtype));
      EXPECT_TRUE(near(values_of(view_as_real(einsum(equation, {a, b}))), values_of(by_parts(equation, a, b)),
                       dtype == kFloat32 ? 2e-4 : 1e-12))
          << equation << left << right;
    };
    for (const int64_t side : {1, 2, 3, 7}) {
      for (const int64_t length : {1, 2, 5, 16, 31, 700}) {
        check("ij,bjn->bin", {side, 3}, {5, 3, length});
        check("nj,ij->ni", {length, 3}, {side, 3});
        check("bin,bjn->ij", {3, side, length}, {3, 2, length});
        check("in,in->in", {side, length}, {side, length});
      }
    }
  }
}

struct Gate {
  Tensor weight;
  std::complex<double> phase;
  Scalar shift = 0;
  LAMINA_FIELDS(weight, phase, shift);
};

using ComplexFields = WithFolder;

TEST_F(ComplexFields, AreSavedAndCompared) {
  const Gate gate{ones({2}), {1, -2}, std::complex(0.5, 3.0)};
  save_npz(path, gate);
  Gate loaded = load_npz<Gate>(path);
  EXPECT_EQ(loaded.phase, gate.phase);
  EXPECT_EQ(loaded.shift.imag(), 3);
  const auto turned = jit([](const Gate& g) { return g.weight * g.phase + g.shift; }, gate);
  EXPECT_EQ(turned(loaded)[0].item<std::complex<double>>(), std::complex(1.5, 1.0));
  loaded.phase = std::conj(gate.phase);
  EXPECT_ERROR(turned(loaded), "differs from its example");
}

}  // namespace
}  // namespace lamina::test
