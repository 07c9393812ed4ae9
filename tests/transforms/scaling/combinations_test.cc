// Features that were built apart, used together.
#include <complex>

#include "support/checks.h"

namespace lamina::test {
namespace {

using namespace std::complex_literals;
using Function = std::function<Tensor(const Tensor&)>;

Tensor central_difference(const Function& f, const Tensor& x, const Tensor& direction) {
  return (f(x + 1e-6 * direction) - f(x - 1e-6 * direction)) / 2e-6;
}

testing::AssertionResult agrees(const Tensor& actual, const Tensor& expected) {
  return near(values_of(actual), values_of(expected), 1e-6);
}

/// Steps of the nonlinear Schrödinger equation, which end with a branch and a complex solve.
Tensor split_step_cost(const Tensor& potential) {
  const Tensor waves = fft::fftfreq(6, 1.0, kFloat64);
  const auto step = [&](const Tensor& wave, const Tensor& time) {
    const Tensor turned = wave * exp(1i * time * (potential + square(abs(wave))));
    return std::pair(fft::ifft(fft::fft(turned) * exp(-1i * square(waves))), std::tuple());
  };
  const Tensor last = scan(step, exp(2i * waves), linspace(0.1, 0.5, 7, kFloat64)).first;
  const Tensor matrix = outer(last, conj(last)) + (1.0 + 2i) * eye(6, kFloat64);
  return cond(
      sum(potential) > 0, [&] { return real(linalg::solve(matrix, potential)[1]); }, [&] { return angle(last[2]); });
}

TEST(Combinations, ComplexLoopsBranchesAndSolvesUnderJit) {
  const Tensor potentials = stack({linspace(0, 1, 6, kFloat64), linspace(-2, 0.5, 6, kFloat64)});
  const Tensor direction = cos(arange(6, kFloat64));
  const Function slope = grad(Function(split_step_cost));
  const Function curvature = [&](const Tensor& x) { return jvp(slope, std::tuple(x), std::tuple(direction)).second; };
  const Tensor slopes = internal::jit_with(with_machine_code({}), vmap(slope), potentials)(potentials);
  const Tensor curvatures = vmap(internal::jit_with(with_machine_code({}), curvature, direction))(potentials);
  for (const int64_t i : {0, 1}) {
    EXPECT_TRUE(agrees(dot(slopes[i], direction), central_difference(split_step_cost, potentials[i], direction)));
    EXPECT_TRUE(agrees(curvatures[i], central_difference(slope, potentials[i], direction)));
  }
}

/// Two separate rods, each heated by its own loads.
Tensor temperatures(const Tensor& loads) {
  const auto residual = [&](const Tensor& u) { return -diff(pad(u, {1, 1}), 2) + sinh(u) - loads; };
  return flatten(newton(residual, zeros({2, 4}, kFloat64), {.linear = {.method = LinearMethod::kSparse}}));
}

TEST(Combinations, SparseDerivativesAndJetsThroughASparseSolver) {
  const Tensor loads = reshape(linspace(0, 2, 8, kFloat64), {2, 4});
  const Tensor direction = cos(3 * loads);
  const Function energy = [](const Tensor& x) { return sum(square(temperatures(x))); };
  const internal::Tuning tuning = with_machine_code({});
  const Function f = temperatures;
  const SparseMatrix jacobian = internal::sparse_derivative(tuning, /*is_hessian=*/false, nullptr, f, 0 * loads)(loads);
  EXPECT_TRUE(agrees(jacobian.times(flatten(direction)), central_difference(f, loads, direction)));
  const Tensor curvature = flatten(central_difference(grad(energy), loads, direction));
  const SparseMatrix hessian = internal::sparse_derivative({}, /*is_hessian=*/true, nullptr, energy, 0 * loads)(loads);
  EXPECT_TRUE(agrees(hessian.times(flatten(direction)), curvature));
  EXPECT_TRUE(agrees(jet(energy, loads, {direction, 0 * direction}).second[1], dot(curvature, flatten(direction))));
}

TEST(Combinations, ASparseJacobianInsideTheEquationOfASolver) {
  const Tensor start = linspace(0, 1, 5, kFloat64);
  const Function flux = [](const Tensor& u) { return diff(pad(sin(u), {1, 1}), 2); };
  const auto sparse = internal::sparse_derivative(with_machine_code({}), /*is_hessian=*/false, nullptr, flux, start);
  const auto slope_with = [&](const Function& product) {
    const Function total = [&](const Tensor& b) {
      return sum(square(newton([&](const Tensor& u) { return u - 0.1 * product(u) - b; }, start)));
    };
    return grad(total)(start);
  };
  EXPECT_TRUE(agrees(slope_with([&](const Tensor& u) { return sparse(u).times(u); }),
                     slope_with([&](const Tensor& u) { return matmul(jacfwd(flux)(u), u); })));
}

}  // namespace
}  // namespace lamina::test
