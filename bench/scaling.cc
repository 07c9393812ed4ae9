// Sparse derivatives, Taylor mode and large solvers.
#include <chrono>

#include "cases.h"
#include "harness.h"
#include "quadrotor.h"

namespace bench {
namespace {

using namespace lamina;

Tensor minus_laplacian(const Tensor& u) {
  const Tensor p = pad(u, {1, 1, 1, 1});
  const Slice middle(1, -1);
  const Slice low(0, -2);
  const Slice high(2, {});
  return 4 * u - p[{low, middle}] - p[{high, middle}] - p[{middle, low}] - p[{middle, high}];
}

auto bratu(LinearMethod method) {
  return [method](const Tensor& strength) {
    const auto residual = [&](const Tensor& u) { return minus_laplacian(u) - strength / (101.0 * 101) * exp(u); };
    return newton(residual, zeros({100, 100}, kFloat64), {.linear = {.method = method}});
  };
}

/// Gray and Scott's two species.
Tensor reaction_diffusion(const Tensor& x) {
  const Tensor reaction = x[0] * square(x[1]);
  return stack({0.04 * (1 - x[0]) - reaction - 0.2 * minus_laplacian(x[0]),
                reaction - 0.1 * x[1] - 0.1 * minus_laplacian(x[1])});
}

/// The trapezoidal rule between knots of 13 states and 4 thrusts.
Tensor collocation(const Tensor& knots) {
  const Tensor rates =
      vmap([](const Tensor& z) { return quadrotor_rates(z[Slice(0, 13)], unbind(z[Slice(13, 17)])); })(knots);
  return diff(knots[{Slice(), Slice(0, 13)}], 1, 0) - 0.01 * (rates[Slice(0, -1)] + rates[Slice(1, {})]);
}

void measure_sparse(benchmark::State& state, Tensor (*f)(const Tensor&), const Tensor& x) {
  const auto start = std::chrono::steady_clock::now();
  const auto jacobian = sparse_jacobian(f, x);
  state.counters["analysis_ms"] = milliseconds_since(start);
  state.counters["colors"] = static_cast<double>(jacobian.num_colors());
  measure(state, [&] { return jacobian(x).values; });
}

/// Of a network with three hidden layers of 64, at 256 points. Order 0 is the network itself.
void network_derivative(benchmark::State& state, Mode mode, int order) {
  Stream stream;
  std::vector<Tensor> w;
  for (const Shape& shape : {Shape{1, 64}, Shape{64, 64}, Shape{64, 64}, Shape{64, 1}})
    w.push_back(stream.uniform(shape, 0.2, kFloat64));
  const auto net = [&](const Tensor& x) {
    return matmul(tanh(matmul(tanh(matmul(tanh(matmul(x, w[0])), w[1])), w[2])), w[3]);
  };
  const auto derivative = [&](const Tensor& x) {
    if (order == 0) return net(x);
    std::vector<Tensor> series(order, zeros_like(x));
    series[0] = ones_like(x);
    return jet(net, x, series).second.back();
  };
  measure_call(state, mode, derivative, stream.uniform({256, 1}, 1, kFloat64));
}

}  // namespace

void add_scaling_cases() {
  const auto draw = [](const Shape& shape) { return Stream().uniform(shape, 1, kFloat64); };
  for (const Mode mode : {Mode::kEager, Mode::kJit}) {
    add_case("newton/bratu" + suffix_of(mode), [=](benchmark::State& state) {
      measure_call(state, mode, bratu(LinearMethod::kConjugateGradients), tensor(3.0));
    });
    add_case("scaling/bratu_by_default" + suffix_of(mode),
             [=](benchmark::State& state) { measure_call(state, mode, bratu(LinearMethod::kAutomatic), tensor(3.0)); });
    for (const int order : {0, 8})
      add_case("scaling/jet_" + std::to_string(order) + suffix_of(mode),
               [=](benchmark::State& state) { network_derivative(state, mode, order); });
  }
  add_case("scaling/stencil/jit",
           [=](benchmark::State& state) { measure_call(state, Mode::kJit, &reaction_diffusion, draw({2, 708, 708})); });
  add_case("scaling/stencil_jacobian/jit",
           [=](benchmark::State& state) { measure_sparse(state, reaction_diffusion, draw({2, 708, 708})); });
  add_case("sparse/collocation/jit",
           [=](benchmark::State& state) { measure_sparse(state, collocation, draw({1000, 17})); });
}

}  // namespace bench
